"""An audit's `method`: Self-Debias, or the name of the intervention that the model must have."""

from dataclasses import replace

from biasfix.core.errors import UsageError
from biasfix.lm.model.intervention import Method
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings, self_debias_for

SELF_DEBIAS = "self-debias"


def refuse_self_debias(method: str | None, test: str) -> None:
    if method == SELF_DEBIAS:
        raise UsageError(
            f"--method self-debias: it changes only the probabilities of words, and {test} uses the model's hidden "
            "states, which stay as they were",
            "use it with crows, stereoset, perplexity or occupations",
        )


def with_method(
    method: str | None, settings: RunSettings, prefix: str | None = None, strength: float | None = None
) -> RunSettings:
    """Validate `method`, and turn Self-Debias on in the settings if that is the method."""
    if method == SELF_DEBIAS:
        return replace(settings, self_debias=self_debias_for(settings.bias, prefix, strength))
    if method not in (None, *Method):
        raise UsageError(f"--method {method}: unknown", "use self-debias, or pass a folder made by debias as --model")
    if prefix is not None or strength is not None:
        raise UsageError("--bias-prefix and --strength are for Self-Debias", "add --method self-debias")
    return settings


def open_model(model: str, base: str | None, method: str | None) -> LanguageModel:
    """Open the model, and check that it has the intervention that `method` names."""
    subject = LanguageModel(model, base)
    if method not in (None, SELF_DEBIAS, subject.intervention and subject.intervention.manifest.method):
        hint = f"fit them with `biasfix debias --method {method}`, and pass that folder as --model"
        raise UsageError(f"--method {method}: {model} has no such weights", hint)
    return subject
