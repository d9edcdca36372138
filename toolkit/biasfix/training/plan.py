"""Which parts of a pack to train, and training them one after another."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import huggingface_hub
from filelock import FileLock, Timeout
from msgspec.structs import replace

from biasfix.checking.facts import Facts
from biasfix.errors import BiasfixError, first_line
from biasfix.files import atomic, digest
from biasfix.packs import hub
from biasfix.packs.manifest import FORMAT, Adapters, Base, Experts, Manifest, Rewriter
from biasfix.packs.pack import MANIFEST, Pack
from biasfix.training.bases import DEFAULT_BASES, REWRITER
from biasfix.training.examples import LABELS, Example, with_rewrites_as_negatives
from biasfix.training.experts import train_experts
from biasfix.training.job import CHECKPOINTS, Job, Start
from biasfix.training.loop import Progress
from biasfix.training.pairs import pairs_of
from biasfix.training.rewriter import template, train_rewriter

_ENCODERS = ("bert", "roberta", "xlm-roberta")


@dataclass(frozen=True)
class Options:
    parts: list[str] = field(default_factory=list)  # none means all that the rows allow
    bases: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    epochs: int | None = None
    batch_size: int | None = None
    rate: float | None = None
    start: Pack | None = None


def plan(
    examples: list[Example], folder: Path, options: Options, progress: Progress, say: Callable[[str], None]
) -> list[Job]:
    """One job for each part. Whatever can be refused is refused here, before the long work."""
    if options.start and options.start.folder.resolve() == folder.resolve():
        raise BiasfixError(f"--from {folder}: that is the output too, so a rerun could not resume; choose another -o")
    earlier = _parts(options.start) if options.start else {}
    for part in options.parts:
        if options.start and part not in options.bases:
            _part_of(options.start, part)
    bases = DEFAULT_BASES | {name: part.base for name, part in earlier.items()}
    bases |= {part: _pinned(name) for part, name in options.bases.items()}
    usable = [example for example in examples if example.lang in bases]
    if left := sorted({example.lang for example in examples} - bases.keys()):
        say(f"left out {len(examples) - len(usable)} rows in {', '.join(left)}; --encoder LANG=MODEL adds a language")
    rows = {lang: [row for row in usable if row.lang == lang] for lang in bases if lang != REWRITER}
    if REWRITER in options.parts or not options.parts:
        rows[REWRITER] = _pairs([example for example in usable if example.rewrite], bases[REWRITER], say)
    jobs = []
    for part in dict.fromkeys(options.parts) or [part for part in rows if rows[part]]:
        if not rows.get(part):
            raise BiasfixError(f"--part {part}: no rows for it; give a language of the rows, or rewriter")
        rewriting = part == REWRITER
        if rewriting:
            template(bases[part])
        elif len({example.biased for example in rows[part]}) < 2:
            raise BiasfixError(f"the {part} rows are all of one class; add the other, or choose parts with --part")
        elif hub.config(bases[part]).get("model_type") not in _ENCODERS:
            raise BiasfixError(f"--encoder {bases[part].name}: give a model of type {', '.join(_ENCODERS)}")
        elif not any(example.labels for example in rows[part]):
            say(f"{part}: no row has `labels`, so categories are not trained; do not rely on the pack's")
        added = part in options.bases and part not in earlier
        jobs.append(
            Job(
                name=part,
                folder=folder,
                base=bases[part],
                labels=LABELS,
                examples=rows[part] if rewriting else with_rewrites_as_negatives(rows[part]),
                seed=options.seed,
                epochs=options.epochs or (1 if rewriting else 2),
                batch_size=options.batch_size or (8 if rewriting else 16),
                rate=options.rate or (4e-4 if rewriting else 5e-4),
                rank=earlier[part].rank if part in earlier else 16 if rewriting else 8,
                progress=progress,
                start=_start(options.start, part, bases[part]) if options.start and not added else None,
            )
        )
    if not jobs:
        raise BiasfixError("no rows to train on; give rows with `text` and `biased`")
    return jobs


def _part_of(start: Pack, name: str) -> Experts | Rewriter:
    if name not in _parts(start):
        raise BiasfixError(f"--from {start.folder}: it has no {name} part; choose parts that it has with --part")
    return _parts(start)[name]


def _start(pack: Pack, name: str, base: Base) -> Start:
    part = _part_of(pack, name)
    if part.base != base:
        raise BiasfixError(f"--from {pack.folder}: its {name} part is on {part.base.name}; leave out the other base")
    if isinstance(part, Rewriter):
        return Start(part, pack.adapter(part))
    return Start(part, pack.adapter(replace(part, calibration=None), part.count - 1))  # the one that saw every row


def _pairs(examples: list[Example], base: Base, say: Callable[[str], None]) -> list[Example]:
    if not examples:
        return []
    facts = Facts(hub.tokenizer(base))
    found = [pairs_of(example, facts) for example in examples]
    if dropped := found.count([]):
        say(f"left out {dropped} rewrites that copy, add a comment, are unrelated or too long, or fail the checks")
    return [pair for pairs in found for pair in pairs]


def run(jobs: list[Job], folder: Path, start: Pack | None, overwrite: bool, say: Callable[[str], None]) -> Pack:
    """Train what the pack in `folder` lacks. The pack is usable after each part, and its other parts are kept."""
    (folder / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / CHECKPOINTS / "lock", timeout=0)
    try:
        with lock:
            pack = _run(jobs, folder, start, overwrite, say)
    except Timeout as error:
        raise BiasfixError(f"{folder}: another training is writing there; wait for it, or choose another -o") from error
    with suppress(OSError):  # the folder stays while it holds another run's checkpoints
        Path(lock.lock_file).unlink(missing_ok=True)
        (folder / CHECKPOINTS).rmdir()
    return pack


def _run(jobs: list[Job], folder: Path, start: Pack | None, overwrite: bool, say: Callable[[str], None]) -> Pack:
    exists = (folder / MANIFEST).exists()
    pack = Pack.open(folder) if exists else Pack(folder, Manifest(format=FORMAT, labels=LABELS))
    for job in jobs:
        part = _part(pack, job)
        carried = part and part.sha256 == job.continues  # a mere copy of the start, so replacing it loses nothing
        if part and not (carried or overwrite or _is_done(pack, job)):
            raise BiasfixError(f"{folder}: its {job.name} part has other rows or settings; --overwrite replaces it")
    if start:
        pack = _with_the_rest_of(start, pack, {job.name for job in jobs})
    for job in jobs:
        if _is_done(pack, job):
            say(f"{job.name}: already trained")
            continue
        say(f"{job.name}: {'resuming' if job.checkpoints.exists() else 'training'} on {len(job.examples)} rows")
        old = _part(pack, job)
        pack = _saved_with(pack, job.name, train_rewriter(job) if job.name == REWRITER else train_experts(job))
        shutil.rmtree(job.checkpoints)
        if old and (new := _part(pack, job)) and old.weights != new.weights:
            (folder / old.weights).unlink(missing_ok=True)
    return pack


def _with_the_rest_of(start: Pack, pack: Pack, trained: set[str]) -> Pack:
    """Copy the parts that `pack` lacks and will not be given."""
    for name, part in _parts(start).items():
        if name not in trained | _parts(pack).keys():
            with atomic(pack.folder / part.weights) as scratch:
                scratch.write_bytes(start.verified(part))
            pack = _saved_with(pack, name, part)
    return pack


def _saved_with(pack: Pack, name: str, part: Experts | Rewriter) -> Pack:
    if isinstance(part, Rewriter):
        pack = Pack(pack.folder, replace(pack.manifest, rewriter=part))
    else:
        pack = Pack(pack.folder, replace(pack.manifest, experts=pack.manifest.experts | {name: part}))
    pack.save()
    return pack


def _parts(pack: Pack) -> dict[str, Experts | Rewriter]:
    return {**pack.manifest.experts, **({REWRITER: pack.manifest.rewriter} if pack.manifest.rewriter else {})}


def _part(pack: Pack, job: Job) -> Adapters | None:
    return _parts(pack).get(job.name)


def _is_done(pack: Pack, job: Job) -> bool:
    part = _part(pack, job)
    if part is None or not (pack.folder / part.weights).exists():
        return False
    made_from = job.base, digest(job.examples), job.settings, job.continues
    return (part.base, part.data, part.settings, part.continues) == made_from


def _pinned(model: str) -> Base:
    """A folder, NAME@COMMIT, or a hub name, which is pinned to the commit that it has now."""
    if Path(model).is_dir():
        return Base(str(Path(model).resolve()))
    name, _, revision = model.partition("@")
    if not revision and (known := [base for base in DEFAULT_BASES.values() if base.name == name]):
        return known[0]
    try:
        return Base(
            name, Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision or None)).parent.name
        )
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise BiasfixError(f"{model}: neither a folder nor a model on the hub ({first_line(error)})") from error
