"""Fitting an intervention of any method, into its folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from biasfix.core.errors import BiasfixError
from biasfix.lm.debias import examples, projections
from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.groups import Groups
from biasfix.lm.debias.retraining import Schedule, retrain
from biasfix.lm.model.intervention import (
    CHECKPOINT,
    CHECKPOINTS,
    PROJECTIONS,
    Intervention,
    Manifest,
    Method,
    spare_checkpoints,
)
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings


def fit(
    subject: LanguageModel,
    corpus: Corpus,
    method: Method,
    settings: RunSettings,
    schedule: Schedule,
    rounds: int | None,
    folder: Path,
    overwrite: bool = False,
) -> Intervention:
    groups = Groups(settings.bias)
    with _working_in(folder) as work:
        if method in PROJECTIONS and not overwrite:
            spare_checkpoints(work)
        if method is Method.SENTENCE_DEBIAS:
            fitted = projections.sentence_debias(subject, examples.contrasts(corpus, groups, settings), settings)
        elif method is Method.INLP:
            fitted = projections.inlp(subject, examples.classes(corpus, groups, settings), settings, rounds)
        elif method is Method.LEACE:
            fitted = projections.leace(subject, examples.classes(corpus, groups, settings), settings)
        else:
            fitted = retrain(subject, corpus, method, settings, schedule, work, overwrite)
        manifest = Manifest(
            method=method,
            bias=settings.bias if method is not Method.DROPOUT else None,
            profile=settings.profile.value,
            base=subject.base,
            base_sha256=subject.fingerprint,
            form=fitted.form,
            settings={"passages": len(corpus.passages), "seed": settings.seed} | fitted.settings,
            figures=fitted.figures,
        )
        return Intervention.save(folder, manifest, fitted.tensors)


@contextmanager
def _working_in(folder: Path) -> Iterator[Path]:
    """The checkpoints' folder, for this run alone. A run that stops before its first checkpoint leaves nothing."""
    is_new, work = not folder.exists(), folder / CHECKPOINTS
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock", timeout=0).acquire()
    except Timeout as error:
        raise BiasfixError(f"{folder}: another run is writing there; wait for it, or choose another -o") from error
    try:
        with lock:
            yield work
            for own in work.iterdir():
                if CHECKPOINT.fullmatch(own.name):
                    own.unlink()
    finally:
        with suppress(OSError):  # a folder with anything in it stays
            (work / "lock").unlink(missing_ok=True)
            work.rmdir()
            if is_new:
                folder.rmdir()
