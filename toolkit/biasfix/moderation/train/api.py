"""The whole training job: read the rows, train each part, tune thresholds, calibrate, and report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from biasfix.core.arguments import as_list, public_function, require_range
from biasfix.core.errors import UsageError
from biasfix.core.extras import require_extra
from biasfix.core.files import StrPath
from biasfix.core.locks import checkpoint_folder
from biasfix.core.progress import Progress, log, no_progress
from biasfix.moderation.packs.manifest import CRITIC
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.balance import Balance
from biasfix.moderation.train.calibration import TrainResult, finish_pack
from biasfix.moderation.train.examples import Files, hold_out, read_examples, unseen
from biasfix.moderation.train.recipes import TrainOptions
from biasfix.moderation.train.tuning import Tuning


@public_function
def train(
    files: Files,
    output: StrPath,
    *,
    recipe: Literal["default", "instruct", "paper"] | None = None,
    dev: Files | None = None,
    tune: Files | None = None,
    part: str | Sequence[str] | None = None,
    encoder: Mapping[str, StrPath] | None = None,
    base: StrPath | None = None,
    from_: StrPath | None = None,
    balance: str | None = None,
    balance_by: str | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    field: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> TrainResult:
    """Train a pack in the folder `output`, calibrate it, and return its metrics on the held-out rows.

    The keywords are the options of `biasfix train`. `from_` is `--from`, and `encoder` maps a language to a model.
    After an interruption, the same call resumes. It needs the `torch` extra.
    """
    require_extra("torch", "train")
    require_range("--epochs", epochs, lowest=1)
    require_range("--batch-size", batch_size, lowest=1)
    require_range("--learning-rate", learning_rate, lowest=1e-9, highest=1)
    overrides = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    if balance_by and not balance:
        raise UsageError("--balance-by: it names the groups for a strategy", "add --balance")
    options = TrainOptions(
        folder=Path(output),
        recipe_name=recipe,
        parts=as_list(part),
        encoders=encoder or {},
        base=base,
        start=None if from_ is None else Pack.open(from_),
        balance=None if balance is None else Balance.parse(balance, balance_by, files, field, encoding),
        overrides={name: value for name, value in overrides.items() if value is not None},
        seed=seed,
        progress=progress,
    )
    examples = read_examples(files, field, encoding)
    if dev:
        held_out = read_examples(dev, field, encoding)
        training = unseen(examples, held_out)
        if overlap := len(examples) - len(training):
            log.info(f"left out {overlap} rows whose text or group is also in --dev")
    else:
        training, held_out = hold_out(examples, seed)
    tuning = Tuning(rows := read_examples(tune, field, encoding), unseen(rows, training)) if tune else None

    from biasfix.moderation.train import build, plan  # these import torch

    jobs = plan.plan_jobs(training, options)
    with checkpoint_folder(options.folder):
        pack = build.build_pack(jobs, options, overwrite)
        langs = [name for job in jobs for name in job.parts if name in pack.manifest.experts]
        critics = [job.name.removesuffix(CRITIC) for job in jobs if job.name.endswith(CRITIC)]
        return finish_pack(pack, langs, critics, [row for row in held_out if not row.has_neighbours], tuning)
