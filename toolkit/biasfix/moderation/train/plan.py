"""Deciding which parts of a pack to train, and how. Bad options and rows are refused here, before the long work."""

import os
from dataclasses import replace

from biasfix.core.errors import InputError, ModelError, UsageError
from biasfix.core.progress import log
from biasfix.models import hub
from biasfix.models.hub import Base, pinned
from biasfix.moderation.packs.manifest import REWRITER, Adapters, InstructExperts
from biasfix.moderation.train.examples import Example, with_rewrites_as_negatives
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.recipes import DEFAULT_ENCODERS, TrainOptions, recipe_of
from biasfix.moderation.train.rewriter import training_pairs
from biasfix.moderation.train.templates import render_template, vote_template

_ENCODER_TYPES = ("bert", "roberta", "xlm-roberta")


def plan_jobs(examples: list[Example], options: TrainOptions) -> list[TrainingJob]:
    """One job for each part, except that an instruction model learns all its languages in one job."""
    bases = _bases(options)
    rows = _rows_by_part(examples, bases, options)
    if options.balance and list(rows) == [REWRITER]:
        raise UsageError("--balance: it is for the experts, and only the rewriter is trained", "leave it out")
    parts_by_job = {part: [part] for part in rows}
    if options.recipe.instruct and (langs := [part for part in rows if part != REWRITER]):
        parts_by_job = {"experts": langs} | ({REWRITER: [REWRITER]} if REWRITER in rows else {})
    return [
        _job(name, parts, bases[parts[0]], [row for part in parts for row in rows[part]], options)
        for name, parts in parts_by_job.items()
    ]


def _job(name: str, parts: list[str], base: Base, examples: list[Example], options: TrainOptions) -> TrainingJob:
    recipe = options.recipe
    if name == REWRITER:
        template = render_template(base, "rewrite")
    elif recipe.instruct:
        template = vote_template(base)
    elif hub.config(base).get("model_type") in _ENCODER_TYPES:
        template = None
    else:
        raise ModelError(f"--encoder {base.name}: not supported", f"pass a model of type {', '.join(_ENCODER_TYPES)}")
    start = _start_part(name, parts, base, options)
    if name != REWRITER:
        examples = with_rewrites_as_negatives(examples)
        if recipe.instruct:  # such experts read each sentence alone
            examples = [row for row in examples if not row.has_neighbours]
        if options.balance:
            examples = [row for lang in parts for row in options.balance.downsample(examples, lang, options.seed)]
    defaults = recipe.rewriter if name == REWRITER else recipe.experts
    hyperparameters = replace(defaults, rank=start.rank if start else defaults.rank, **options.overrides)
    return TrainingJob(name, parts, base, examples, hyperparameters, options, template, start)


def _bases(options: TrainOptions) -> dict[str, Base]:
    """The base model of each part that can be trained. Options override the start pack, which overrides the recipe."""
    start_parts = options.start.manifest.parts if options.start else {}
    chosen = {lang: pinned(os.fspath(model)) for lang, model in options.encoders.items()}
    if options.base is not None:
        chosen[REWRITER] = pinned(os.fspath(options.base))
    if not options.recipe.instruct:
        inherited = {name: part.base for name, part in start_parts.items() if not isinstance(part, InstructExperts)}
        return DEFAULT_ENCODERS | {REWRITER: pinned(options.recipe.base)} | inherited | chosen
    causal = (part.base for name, part in start_parts.items() if isinstance(part, InstructExperts) or name == REWRITER)
    base = chosen.get(REWRITER) or next(causal, None) or pinned(options.recipe.base)
    return dict.fromkeys([*DEFAULT_ENCODERS, REWRITER, *start_parts, *options.parts], base)


def _rows_by_part(examples: list[Example], bases: dict[str, Base], options: TrainOptions) -> dict[str, list[Example]]:
    usable = [row for row in examples if row.lang in bases]
    rows = {lang: [row for row in usable if row.lang == lang] for lang in bases if lang != REWRITER}
    rows[REWRITER] = [row for row in usable if row.rewrite]
    rows = {part: rows.get(part, []) for part in options.parts or filter(rows.get, rows)}
    _check_start_has(list(rows), options)
    if other_langs := sorted({row.lang for row in examples} - bases.keys()):
        how = "naming it with --part" if options.recipe.instruct else "--encoder LANG=MODEL"
        log.warning(f"left out {len(examples) - len(usable)} rows in {', '.join(other_langs)}; {how} adds a language")
    if rows.get(REWRITER):
        rows[REWRITER] = training_pairs(rows[REWRITER], bases[REWRITER])
        if not rows[REWRITER] and not options.parts:
            del rows[REWRITER]
    if not rows:
        raise InputError("no rows to train on", "pass rows with `text` and `biased`")
    for part, part_rows in rows.items():
        if not part_rows:
            raise UsageError(f"--part {part}: no rows for it", "pass a language of the rows, or rewriter")
        if part != REWRITER and len({row.biased for row in part_rows}) < 2:
            raise InputError(f"the {part} rows are all of one class", "add the other, or choose parts with --part")
        if part != REWRITER and not any(row.labels for row in part_rows):
            log.warning(f"{part}: no row has `labels`, so categories are not trained; do not rely on the pack's")
    return rows


def _check_start_has(parts: list[str], options: TrainOptions) -> None:
    """A part that the start pack lacks needs its base model named, unless all parts use one instruction model."""
    if options.start is None or options.recipe.instruct:
        return
    for part in parts:
        has_base = options.base is not None if part == REWRITER else part in options.encoders
        if part not in options.start.manifest.parts and not has_base:
            hint = "choose parts that it has with --part"
            raise UsageError(f"--from {options.start.folder}: it has no {part} part", hint)


def _start_part(name: str, parts: list[str], base: Base, options: TrainOptions) -> Adapters | None:
    """The part of the start pack that a job continues. There is none for a new part, or for another recipe."""
    if (pack := options.start) is None:
        return None
    part = next(filter(None, map(pack.manifest.parts.get, parts)), None)
    if part is None or (name != REWRITER and options.recipe != recipe_of(pack.manifest)):
        log.info(f"{name}: starting from {base.name}, since {pack.folder} has no such part")
        return None
    if part.base != base:
        raise UsageError(f"--from {pack.folder}: its {parts[0]} part uses {part.base.name}", "leave out the other base")
    pack.verified(part)
    return part
