"""Running the jobs one after another, into a pack that is usable after each."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from biasfix.core.errors import BiasfixError
from biasfix.core.files import atomic
from biasfix.core.seeds import digest
from biasfix.moderation.packs.manifest import FORMAT, REWRITER, Experts, Manifest, Rewriter
from biasfix.moderation.packs.pack import MANIFEST, Pack
from biasfix.moderation.train.examples import LABELS
from biasfix.moderation.train.experts import train_experts
from biasfix.moderation.train.instruct import train_instructed
from biasfix.moderation.train.job import CHECKPOINTS, Job
from biasfix.moderation.train.rewriter import train_rewriter


def build(jobs: list[Job], folder: Path, start: Pack | None, overwrite: bool, say: Callable[[str], None]) -> Pack:
    """Train what the pack in `folder` lacks. Its other parts are kept."""
    (folder / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / CHECKPOINTS / "lock", timeout=0)
    try:
        with lock:
            pack = _build(jobs, folder, start, overwrite, say)
    except Timeout as error:
        raise BiasfixError(f"{folder}: another training is writing there; wait for it, or choose another -o") from error
    with suppress(OSError):  # the folder stays while it holds another run's checkpoints
        Path(lock.lock_file).unlink(missing_ok=True)
        (folder / CHECKPOINTS).rmdir()
    return pack


def _build(jobs: list[Job], folder: Path, start: Pack | None, overwrite: bool, say: Callable[[str], None]) -> Pack:
    exists = (folder / MANIFEST).exists()
    pack = Pack.open(folder) if exists else Pack(folder, Manifest(format=FORMAT, labels=LABELS))
    for job in jobs:
        for name in job.parts:
            part = pack.manifest.parts.get(name)
            carried = part and part.sha256 == job.continues  # a mere copy of the start, so replacing it loses nothing
            if part and not (carried or overwrite or _is_done(pack, job)):
                raise BiasfixError(f"{folder}: its {name} part has other rows or settings; --overwrite replaces it")
    if start:
        pack = _with_the_rest_of(start, pack, {name for job in jobs for name in job.parts})
    for job in jobs:
        if _is_done(pack, job):
            say(f"{job.name}: already trained")
            continue
        say(f"{job.name}: {'resuming' if job.checkpoints.exists() else 'training'} on {len(job.examples)} rows")
        train = train_rewriter if job.name == REWRITER else train_instructed if job.recipe.instructed else train_experts
        before = _files(pack)
        pack = _saved_with(pack, job.parts, train(job))
        shutil.rmtree(job.checkpoints)
        for name in before - _files(pack):
            (folder / name).unlink(missing_ok=True)
    return pack


def _files(pack: Pack) -> set[str]:
    return {part.weights for part in pack.manifest.parts.values()}


def _with_the_rest_of(start: Pack, pack: Pack, trained: set[str]) -> Pack:
    """Copy the parts that `pack` lacks and will not be given."""
    for name, part in start.manifest.parts.items():
        if name not in trained | pack.manifest.parts.keys():
            with atomic(pack.folder / part.weights) as scratch:
                scratch.write_bytes(start.verified(part))
            pack = _saved_with(pack, [name], part)
    return pack


def _saved_with(pack: Pack, names: list[str], part: Experts | Rewriter) -> Pack:
    if isinstance(part, Rewriter):
        pack = Pack(pack.folder, replace(pack.manifest, rewriter=part))
    else:
        pack = Pack(pack.folder, replace(pack.manifest, experts=pack.manifest.experts | dict.fromkeys(names, part)))
    pack.save()
    return pack


def _is_done(pack: Pack, job: Job) -> bool:
    made_from = job.base, digest(job.examples), job.settings, job.continues
    return all(
        part
        and (pack.folder / part.weights).exists()
        and (part.base, part.data, part.settings, part.continues) == made_from
        for part in map(pack.manifest.parts.get, job.parts)
    )
