"""An audit's --method: Self-Debias, or the name of the intervention that the model has."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from biasfix.core.errors import BiasfixError
from biasfix.lm.model.intervention import Method
from biasfix.lm.model.settings import Settings, self_debias_for

if TYPE_CHECKING:
    from biasfix.lm.model.language_model import LanguageModel

_SELF_DEBIAS = "self-debias"
Name = Annotated[str | None, Option(help="self-debias, which needs no fitting. For the others, see debias.")]
Unusable = Annotated[str | None, Option(hidden=True)]
Prefix = Annotated[str | None, Option(help="Self-Debias's prefix, in place of the shipped one.", metavar="TEXT")]
Strength = Annotated[float | None, Option(help="How hard Self-Debias damps. Default: 50.")]


def refuse_self_debias(method: str | None, test: str) -> None:
    if method == _SELF_DEBIAS:
        raise BiasfixError(
            f"--method self-debias: it changes only the probabilities of words, and {test} uses the model's hidden "
            "states, which stay as they were; use it with crows, stereoset, perplexity or occupations"
        )


def applied(
    method: str | None, settings: Settings, prefix: str | None = None, strength: float | None = None
) -> Settings:
    if method == _SELF_DEBIAS:
        return replace(settings, self_debias=self_debias_for(settings.bias, prefix, strength))
    if method not in (None, *Method):
        raise BiasfixError(f"--method {method}: unknown; use self-debias, or give --model a folder made by debias")
    if prefix is not None or strength is not None:
        raise BiasfixError("--bias-prefix and --strength are for Self-Debias; add --method self-debias")
    return settings


def subject(model: str, base: str | None, method: str | None) -> "LanguageModel":
    from biasfix.lm.model.language_model import LanguageModel

    found = LanguageModel(model, base)
    if method not in (None, _SELF_DEBIAS, found.intervention and found.intervention.manifest.method):
        raise BiasfixError(
            f"--method {method}: {model} has no such weights; fit them with "
            f"`biasfix debias --method {method}`, and give that folder as --model"
        )
    return found
