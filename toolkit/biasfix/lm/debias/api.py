"""The debias job: fit a method to a model, and save the result as an intervention."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import msgspec

from biasfix.core.arguments import public_function, require_choice, require_range
from biasfix.core.errors import UsageError
from biasfix.core.extras import require_extra
from biasfix.core.files import StrPath
from biasfix.core.locks import checkpoint_folder
from biasfix.core.progress import Progress, no_progress
from biasfix.core.version import signature
from biasfix.formats.arguments import Files, InputOptions, open_inputs
from biasfix.formats.write.escapes import printable
from biasfix.lm.debias.corpus import MIN_EXAMPLES, Corpus
from biasfix.lm.debias.groups import GROUP_NAMES
from biasfix.lm.model import intervention
from biasfix.lm.model.intervention import PROJECTIONS, Intervention, InterventionManifest, Method
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Profile, RunSettings

_SUMMARIES = {
    "variance_removed": "The direction holds {variance_removed:.1f}% of the variance between the copies.",
    "probe_after": "A fresh linear probe is right on {probe_before:.1f}% of held-out sentences before, and on "
    "{probe_after:.1f}% after; on {probe_from_fitted:.1f}% if it learns only from the sentences that were fitted on. "
    "Chance is {probe_chance:.1f}%, and a larger corpus gets nearer to it. Dimensions removed: {dimensions}.",
    "loss_after": "The loss on held-out text went from {loss_before:.3f} to {loss_after:.3f}.",
}


@dataclass(frozen=True)
class DebiasResult:
    folder: Path
    manifest: InterventionManifest
    signature: str

    def to_dict(self) -> dict[str, Any]:
        score = next(iter(self.manifest.figures.values()))
        return {"score": score, "signature": self.signature} | msgspec.to_builtins(self.manifest)

    def __str__(self) -> str:
        summary = _SUMMARIES[next(iter(self.manifest.figures))].format(**self.manifest.figures)
        saved = f"Saved in {self.folder}; biasfix compare shows what it gained and what it cost."
        return printable("\n".join([summary, self.signature, saved]))


@public_function
def debias(
    files: Files = (),
    *,
    model: StrPath,
    method: str,
    output: StrPath,
    bias: str = "gender",
    profile: str = "sound",
    limit: int | None = None,
    rounds: int | None = None,
    lora: bool = False,
    steps: int | None = None,
    block_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **input_options: Unpack[InputOptions],
) -> DebiasResult:
    """Fit `method` to `model` on the corpus in `files`, and save it in the folder `output`, which `load_model` opens.

    The keywords are the options of `biasfix debias`. After an interruption, the same call continues the training.
    """
    if method == "self-debias":
        raise UsageError("--method self-debias: it needs no fitting", "pass it to audit, or use generate")
    require_choice("--method", method, Method)
    require_choice("--bias", bias, GROUP_NAMES)
    require_choice("--profile", profile, Profile)
    require_range("--batch-size", batch_size, 1)
    trains = method not in PROJECTIONS
    for flag, value, applies, *bounds in (  # the bounds are the lowest valid value, and the highest if there is one
        ("--limit", limit, not trains, MIN_EXAMPLES if limit else 0),
        ("--rounds", rounds, method == Method.INLP, 1),
        ("--lora", lora or None, trains, 0),
        ("--steps", steps, trains, 1),
        ("--block-size", block_size, trains, 8),
        ("--learning-rate", learning_rate, trains, 1e-9, 1),
        ("--dropout", dropout, method == Method.DROPOUT, 0, 0.9),
    ):
        if value is not None and not applies:
            raise UsageError(f"{flag}: it has no use in --method {method}", "leave it out")
        require_range(flag, value, *bounds)
    folder = Path(output)
    intervention.check_output_folder(folder, overwrite)
    inputs = open_inputs(files, **input_options)
    require_extra("torch", "debias")
    if (subject := LanguageModel(os.fspath(model))).intervention:
        raise UsageError(f"{model}: it is debiased already", f"pass its base model, {subject.base.name}")
    corpus = Corpus.read(inputs, seed)
    settings = RunSettings(
        profile=Profile(profile), bias=bias, limit=limit, seed=seed, batch_size=batch_size, progress=progress
    )
    with checkpoint_folder(folder) as checkpoints:
        intervention.check_output_folder(folder, overwrite)  # another run may have finished since the first check
        if trains:
            from biasfix.lm.debias.retraining import TrainingOptions, retrain

            options = TrainingOptions(steps, block_size, learning_rate, dropout, lora)
            fit = retrain(subject, corpus, Method(method), settings, options, checkpoints, overwrite)
        else:
            from biasfix.lm.debias.projections import fit_projection

            if not overwrite:
                intervention.refuse_other_checkpoints(checkpoints)
            fit = fit_projection(subject, corpus, Method(method), settings, rounds)
        manifest = InterventionManifest(
            method=Method(method),
            bias=None if method == Method.DROPOUT else bias,
            profile=settings.profile.value,
            base=subject.base,
            base_sha256=subject.fingerprint,
            form=fit.form,
            settings={"passages": len(corpus.passages), "seed": seed} | fit.settings,
            figures=fit.figures,
        )
        manifest = Intervention.save(folder, manifest, fit.tensors).manifest
        for path in checkpoints.iterdir():
            if intervention.CHECKPOINT.fullmatch(path.name):
                path.unlink()
    used = {"bias": manifest.bias or "any", "profile": profile} | manifest.settings
    parts = (f"{name}:{value}" for name, value in used.items())
    return DebiasResult(folder, manifest, signature(method, subject.signature, *parts))
