"""Running the jobs one after another. The pack is saved, and can be used, after each one."""

import shutil

from msgspec.structs import replace

from biasfix.core.errors import OutputError
from biasfix.core.files import atomic
from biasfix.core.progress import log
from biasfix.moderation.packs.manifest import CRITIC, FORMAT, REWRITER, Critic, Experts, Manifest, Rewriter
from biasfix.moderation.packs.pack import MANIFEST, Pack
from biasfix.moderation.train.critic import train_critic
from biasfix.moderation.train.encoder import EncoderTrainer
from biasfix.moderation.train.examples import LABELS
from biasfix.moderation.train.instruct import InstructTrainer
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.recipes import TrainOptions
from biasfix.moderation.train.rewriter import train_rewriter


def build_pack(jobs: list[TrainingJob], options: TrainOptions, overwrite: bool) -> Pack:
    """Train what the output pack lacks, and keep its other parts. The caller holds the folder's lock."""
    folder = options.folder
    pack = Pack.open(folder) if (folder / MANIFEST).exists() else Pack(folder, Manifest(format=FORMAT, labels=LABELS))
    for job in jobs:
        for name in job.parts:
            part = pack.manifest.parts.get(name)
            is_copy = part and job.start and part.sha256 == job.start.sha256  # replacing a copy loses nothing
            if part and not (is_copy or overwrite or _is_done(pack, job)):
                raise OutputError(f"{folder}: its {name} part has other rows or settings", "--overwrite replaces it")
    if options.start:
        pack = _copy_missing_parts(options.start, pack, skip={name for job in jobs for name in job.parts})
    for job in jobs:
        if _is_done(pack, job):
            log.info(f"{job.name}: already trained")
            continue
        log.info(f"{job.name}: {'resuming' if job.checkpoints.exists() else 'training'} on {len(job.examples)} rows")
        pack = _save_part(pack, job.parts, _train(job))
        shutil.rmtree(job.checkpoints)
    return pack


def _train(job: TrainingJob) -> Experts | Rewriter | Critic:
    if job.name == REWRITER:
        return train_rewriter(job)
    if job.name.endswith(CRITIC):
        return train_critic(job)
    return (InstructTrainer if job.options.recipe.instruct else EncoderTrainer)(job).train()


def _copy_missing_parts(start: Pack, pack: Pack, skip: set[str]) -> Pack:
    for name, part in start.manifest.parts.items():
        if name not in skip | pack.manifest.parts.keys():
            with atomic(pack.folder / part.weights) as scratch:
                scratch.write_bytes(start.verified(part))
            pack = _save_part(pack, [name], part)
    return pack


def _save_part(pack: Pack, names: list[str], part: Experts | Rewriter | Critic) -> Pack:
    manifest = pack.manifest
    if isinstance(part, Rewriter):
        return pack.saved_as(replace(manifest, rewriter=part))
    if isinstance(part, Critic):
        critics = (manifest.critics or {}) | {names[0].removesuffix(CRITIC): part}
        return pack.saved_as(replace(manifest, critics=critics))
    return pack.saved_as(replace(manifest, experts=manifest.experts | dict.fromkeys(names, part)))


def _is_done(pack: Pack, job: TrainingJob) -> bool:
    return all(
        part
        and (pack.folder / part.weights).exists()
        and all(getattr(part, field) == value for field, value in job.provenance.items())
        for part in map(pack.manifest.parts.get, job.parts)
    )
