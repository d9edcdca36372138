"""Which parts of a pack to train, and how. Whatever can be refused is refused here, before the long work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from biasfix.core.errors import BiasfixError
from biasfix.core.progress import Progress
from biasfix.models import hub
from biasfix.models.hub import Base, pinned
from biasfix.moderation.packs.manifest import REWRITER, InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.train.balance import Balance
from biasfix.moderation.train.bases import DEFAULT_BASES
from biasfix.moderation.train.examples import LABELS, Example, with_rewrites_as_negatives
from biasfix.moderation.train.instruct import wording
from biasfix.moderation.train.job import Job, Start
from biasfix.moderation.train.pairs import pairs_of
from biasfix.moderation.train.recipes import RECIPES, Recipe, recipe_of
from biasfix.moderation.train.templates import template

_ENCODERS = ("bert", "roberta", "xlm-roberta")

Say = Callable[[str], None]


@dataclass(frozen=True)
class Options:
    parts: list[str] = field(default_factory=list)  # none means all that the rows allow
    bases: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    epochs: int | None = None
    batch_size: int | None = None
    rate: float | None = None
    start: Pack | None = None
    recipe: str | None = None  # none means that of `start`, or else the default
    balance: Balance | None = None


def plan(examples: list[Example], folder: Path, options: Options, progress: Progress, say: Say) -> list[Job]:
    """One job for each part, except that an instruction model learns all its languages in one."""
    start = options.start
    if start and start.folder.resolve() == folder.resolve():
        raise BiasfixError(f"--from {folder}: that is the output too, so a rerun could not resume; choose another -o")
    recipe = recipe_of(start.manifest) if start and not options.recipe else RECIPES[options.recipe or "default"]
    bases = _bases(options, recipe)
    rows = _rows(examples, bases, options.parts, recipe, say)
    together = [part for part in rows if recipe.instructed and part != REWRITER]
    groups = ({"experts": together} if together else {}) | {part: [part] for part in rows if part not in together}
    if options.balance and list(rows) == [REWRITER]:
        raise BiasfixError("--balance: it is for the experts, and only the rewriter is trained; leave it out")
    jobs = []
    for name, parts in groups.items():
        base, own = bases[parts[0]], [row for part in parts for row in rows[part]]
        if name == REWRITER:
            template(base, "rewrite")
        elif recipe.instructed:
            wording(base, LABELS)
        elif hub.config(base).get("model_type") not in _ENCODERS:
            raise BiasfixError(f"--encoder {base.name}: give a model of type {', '.join(_ENCODERS)}")
        settings, earlier = (
            recipe.rewriter if name == REWRITER else recipe.experts,
            _start(options, recipe, parts, base),
        )
        if start and not earlier:
            say(f"{name}: starting from {base.name}, since {start.folder} has no such part")
        jobs.append(
            Job(
                name=name,
                parts=parts,
                recipe=recipe,
                folder=folder,
                base=base,
                labels=LABELS,
                examples=own if name == REWRITER else _for_experts(own, parts, options, say),
                seed=options.seed,
                epochs=options.epochs or settings.epochs,
                batch_size=options.batch_size or settings.batch_size,
                rate=options.rate or settings.rate,
                rank=earlier.part.rank if earlier else settings.rank,
                progress=progress,
                start=earlier,
            )
        )
    return jobs


def _for_experts(examples: list[Example], langs: list[str], options: Options, say: Say) -> list[Example]:
    examples = with_rewrites_as_negatives(examples)
    if not (balance := options.balance):
        return examples
    each = (balance(lang, [row for row in examples if row.lang == lang], options.seed, say) for lang in langs)
    return [row for own in each for row in own]


def _bases(options: Options, recipe: Recipe) -> dict[str, Base]:
    """The base model of each part that can be trained."""
    earlier = options.start.manifest.parts if options.start else {}
    chosen = {part: pinned(name) for part, name in options.bases.items()}
    for part in options.parts:
        if options.start and part not in {*earlier, *chosen} and (part == REWRITER or not recipe.instructed):
            raise BiasfixError(
                f"--from {options.start.folder}: it has no {part} part; choose parts that it has with --part"
            )
    encoders = {name: part.base for name, part in earlier.items() if not isinstance(part, InstructExperts)}
    if not recipe.instructed:
        return DEFAULT_BASES | encoders | chosen
    if chosen.keys() - {REWRITER}:
        raise BiasfixError("--encoder: this recipe's experts stand on the instruction model; choose it with --base")
    known = [part.base for name, part in earlier.items() if isinstance(part, InstructExperts) or name == REWRITER]
    base = chosen.get(REWRITER) or (known[0] if known else pinned(recipe.base))
    return dict.fromkeys([*DEFAULT_BASES, *earlier, *options.parts], base)


def _rows(
    examples: list[Example], bases: dict[str, Base], parts: list[str], recipe: Recipe, say: Say
) -> dict[str, list[Example]]:
    """The rows of each part to train."""
    usable = [example for example in examples if example.lang in bases]
    if left := sorted({example.lang for example in examples} - bases.keys()):
        how = "naming it with --part" if recipe.instructed else "--encoder LANG=MODEL"
        say(f"left out {len(examples) - len(usable)} rows in {', '.join(left)}; {how} adds a language")
    rows = {lang: [row for row in usable if row.lang == lang] for lang in bases if lang != REWRITER}
    if REWRITER in parts or not parts:
        rows[REWRITER] = _pairs([example for example in usable if example.rewrite], bases[REWRITER], say)
    rows = {part: rows.get(part, []) for part in parts} or {part: own for part, own in rows.items() if own}
    if not rows:
        raise BiasfixError("no rows to train on; give rows with `text` and `biased`")
    for part, own in rows.items():
        if not own:
            raise BiasfixError(f"--part {part}: no rows for it; give a language of the rows, or rewriter")
        if part != REWRITER and len({example.biased for example in own}) < 2:
            raise BiasfixError(f"the {part} rows are all of one class; add the other, or choose parts with --part")
        if part != REWRITER and not any(example.labels for example in own):
            say(f"{part}: no row has `labels`, so categories are not trained; do not rely on the pack's")
    return rows


def _start(options: Options, recipe: Recipe, parts: list[str], base: Base) -> Start | None:
    """The adapter to go on from. A part that is added, or experts of another recipe, have none."""
    if (pack := options.start) is None:
        return None
    if (part := next(filter(None, map(pack.manifest.parts.get, parts)), None)) is None:
        if not recipe.instructed and parts[0] not in options.bases:
            raise BiasfixError(f"--from {pack.folder}: it has no {parts[0]} part; choose parts that it has with --part")
        return None
    if parts != [REWRITER] and recipe != recipe_of(pack.manifest):
        return None
    if part.base != base:
        raise BiasfixError(
            f"--from {pack.folder}: its {parts[0]} part is on {part.base.name}; leave out the other base"
        )
    pack.verified(part)
    return Start(pack, part)


def _pairs(examples: list[Example], base: Base, say: Say) -> list[Example]:
    if not examples:
        return []
    facts = Facts(hub.tokenizer(base))
    found = [pairs_of(example, facts) for example in examples]
    if dropped := found.count([]):
        say(f"left out {dropped} rewrites that copy, add a comment, are unrelated or too long, or fail the checks")
    return [pair for pairs in found for pair in pairs]
