"""Deciding which parts of a pack to train, and how. Bad options and rows are refused here, before the long work."""

import os
from collections import Counter
from dataclasses import replace

from biasfix.core.errors import InputError, ModelError, UsageError
from biasfix.core.progress import log
from biasfix.models import hub
from biasfix.models.hub import Base, pinned
from biasfix.moderation.packs.manifest import CRITIC, JUDGEMENTS, REWRITER, Adapters, InstructExperts
from biasfix.moderation.train.examples import Example, with_rewrites_as_negatives
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.recipes import DEFAULT_ENCODERS, TrainOptions, recipe_of
from biasfix.moderation.train.rewriter import training_pairs
from biasfix.moderation.train.templates import render_template, vote_template

_MIN_DRAFTS = 2000  # accepted ones, and refused ones; a critic from fewer should not replace the shipped one unasked
_ENCODER_TYPES = ("bert", "roberta", "xlm-roberta")


def plan_jobs(examples: list[Example], options: TrainOptions) -> list[TrainingJob]:
    """One job for each part, except that an instruction model learns all its languages in one job."""
    bases = _bases(options)
    rows = _rows_by_part(examples, bases, options)
    langs = list(filter(_is_language, rows))
    if options.balance and not langs:
        raise UsageError("--balance: it is for the experts, and none is trained", "leave it out")
    parts_by_job = {part: [part] for part in rows}
    if options.recipe.instruct and langs:
        parts_by_job = {"experts": langs} | {part: [part] for part in rows if part not in langs}
    return [
        _job(name, parts, bases[parts[0]], [row for part in parts for row in rows[part]], options)
        for name, parts in parts_by_job.items()
    ]


def _is_language(part: str) -> bool:
    return part != REWRITER and not part.endswith(CRITIC)


def _job(name: str, parts: list[str], base: Base, examples: list[Example], options: TrainOptions) -> TrainingJob:
    recipe = options.recipe
    if name == REWRITER:
        template = render_template(base, "rewrite")
    elif recipe.instruct and _is_language(name):
        template = vote_template(base)
    elif hub.config(base).get("model_type") in _ENCODER_TYPES:
        template = None
    else:
        raise ModelError(f"--encoder {base.name}: not supported", f"pass a model of type {', '.join(_ENCODER_TYPES)}")
    start = _start_part(name, parts, base, options)
    if _is_language(name):
        examples = with_rewrites_as_negatives(examples)
        if recipe.instruct:  # such experts read each sentence alone
            examples = [row for row in examples if not row.has_neighbours]
        if options.balance:
            examples = [row for lang in parts for row in options.balance.downsample(examples, lang, options.seed)]
    defaults = recipe.experts if _is_language(name) else recipe.rewriter if name == REWRITER else recipe.critic
    hyperparameters = replace(defaults, rank=start.rank if start else defaults.rank, **options.overrides)
    return TrainingJob(name, parts, base, examples, hyperparameters, options, template, start)


def _bases(options: TrainOptions) -> dict[str, Base]:
    """The base model of each part that can be trained. Options override the start pack, which overrides the recipe."""
    start_parts = options.start.manifest.parts if options.start else {}
    chosen = {lang: pinned(os.fspath(model)) for lang, model in options.encoders.items()}
    if options.base is not None:
        chosen[REWRITER] = pinned(os.fspath(options.base))
    inherited = {name: part.base for name, part in start_parts.items() if not isinstance(part, InstructExperts)}
    bases = DEFAULT_ENCODERS | inherited | chosen
    bases[REWRITER] = bases.pop(REWRITER) if REWRITER in bases else _causal_base(options)
    critics = {lang + CRITIC: bases.get(lang + CRITIC, base) for lang, base in bases.items() if _is_language(lang)}
    if options.recipe.instruct:
        langs = filter(_is_language, [*DEFAULT_ENCODERS, *start_parts, *options.parts])
        bases = dict.fromkeys([*langs, REWRITER], bases[REWRITER])
    return bases | critics


def _causal_base(options: TrainOptions) -> Base:
    """That of the start pack's experts, if the recipe is to share it, or else the recipe's."""
    experts = options.start.manifest.experts.values() if options.start and options.recipe.instruct else ()
    return next((part.base for part in experts if isinstance(part, InstructExperts)), None) or pinned(
        options.recipe.base
    )


def _rows_by_part(examples: list[Example], bases: dict[str, Base], options: TrainOptions) -> dict[str, list[Example]]:
    usable = [row for row in examples if row.lang in bases]
    rows = {
        lang: [row for row in usable if row.lang == lang and not row.verdict] for lang in filter(_is_language, bases)
    }
    rows[REWRITER] = [row for row in usable if row.rewrite or row.verdict]
    drafts = [row for row in usable if row.rewrite and row.verdict in (None, *JUDGEMENTS)]
    for lang in {row.lang for row in drafts if row.verdict and row.lang + CRITIC in bases}:
        accepted = Counter(row.verdict == "accepted" for row in drafts if row.verdict and row.lang == lang)
        if options.parts or min(accepted[True], accepted[False]) >= _MIN_DRAFTS:
            rows[lang + CRITIC] = [row for row in drafts if row.lang == lang]
        else:
            log.info(f"{lang}: under {_MIN_DRAFTS} judged drafts of each class, so no critic is trained")
    rows = {part: rows.get(part, []) for part in options.parts or filter(rows.get, bases)}
    _check_start_has(list(rows), options)
    if other_langs := sorted({row.lang for row in examples} - bases.keys()):
        how = "naming it with --part" if options.recipe.instruct else "--encoder LANG=MODEL"
        log.warning(f"left out {len(examples) - len(usable)} rows in {', '.join(other_langs)}; {how} adds a language")
    for part in [part for part in rows if rows[part] and not _is_language(part)]:
        rows[part] = training_pairs(rows[part], bases[REWRITER])
        if not rows[part] and not options.parts:
            del rows[part]
    if not rows:
        raise InputError("no rows to train on", "pass rows with `text` and `biased`")
    for part, part_rows in rows.items():
        if not part_rows:
            hint = f"pass a language of the rows, rewriter, or LANG{CRITIC} if rows have a `rewrite_verdict`"
            raise UsageError(f"--part {part}: no rows for it", hint)
        if _is_language(part) and len({row.biased for row in part_rows}) < 2:
            raise InputError(f"the {part} rows are all of one class", "add the other, or choose parts with --part")
        if _is_language(part) and not any(row.labels for row in part_rows):
            log.warning(f"{part}: no row has `labels`, so categories are not trained; do not rely on the pack's")
    return rows


def _check_start_has(parts: list[str], options: TrainOptions) -> None:
    """A part that the start pack lacks needs its base model named, unless all parts use one instruction model."""
    if options.start is None or options.recipe.instruct:
        return
    for part in parts:
        has_base = options.base is not None if part == REWRITER else part in options.encoders or part.endswith(CRITIC)
        if part not in options.start.manifest.parts and not has_base:
            hint = "choose parts that it has with --part"
            raise UsageError(f"--from {options.start.folder}: it has no {part} part", hint)


def _start_part(name: str, parts: list[str], base: Base, options: TrainOptions) -> Adapters | None:
    """The part of the start pack that a job continues. There is none for a new part, or for another recipe."""
    if (pack := options.start) is None:
        return None
    part = next(filter(None, map(pack.manifest.parts.get, parts)), None)
    if part is None or (_is_language(name) and options.recipe != recipe_of(pack.manifest)):
        log.info(f"{name}: starting from {base.name}, since {pack.folder} has no such part")
        return None
    if part.base != base:
        raise UsageError(f"--from {pack.folder}: its {parts[0]} part uses {part.base.name}", "leave out the other base")
    pack.verified(part)
    return part
