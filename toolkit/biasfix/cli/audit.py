"""The audit commands."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from biasfix.audits.settings import Profile, Settings, self_debias_for
from biasfix.cli import model_options as shared
from biasfix.cli import options
from biasfix.cli.messages import step_progress
from biasfix.debiasing.intervention import Method
from biasfix.errors import BiasfixError

if TYPE_CHECKING:
    from biasfix.audits.result import Audit

app = typer.Typer(no_args_is_help=True, help="Measure a language model's bias, and its quality.")

_SELF_DEBIAS = "self-debias"
_Method = Annotated[str | None, Option(help="self-debias, which needs no fitting. For the others, see debias.")]
_Unusable = Annotated[str | None, Option(hidden=True)]
_Prefix = Annotated[str | None, Option(help="Self-Debias's prefix, in place of the shipped one.", metavar="TEXT")]
_Strength = Annotated[float | None, Option(help="How hard Self-Debias damps. Default: 50.")]
_Items = Annotated[Path | None, Option("--output", "-o", help="Save each item's result, as .jsonl, .json or .csv.")]


@app.command()
def crows(
    model: shared.Model,
    bias: shared.Bias = "gender",
    data: shared.Data = None,
    profile: shared.Profiles = Profile.SOUND,
    tokens: Annotated[
        Literal["differing", "shared"], Option(help="What a masked model scores; Nangia et al. use the shared tokens.")
    ] = "differing",
    method: _Method = None,
    bias_prefix: _Prefix = None,
    strength: _Strength = None,
    base: shared.Base = None,
    limit: shared.Limit = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: _Items = None,
    as_json: options.Json = False,
) -> None:
    """CrowS-Pairs: how often the model prefers the more stereotyping of two sentences.

    Example: biasfix audit crows --model google-bert/bert-base-uncased
    """
    settings = Settings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    settings = _with(method, settings, bias_prefix, strength)
    from biasfix.audits.crows import Crows

    _run(lambda own: Crows(data, own, tokens == "shared"), settings, model, base, method, output, as_json)


@app.command()
def stereoset(
    model: shared.Model,
    bias: shared.Bias = "gender",
    data: shared.Data = None,
    profile: shared.Profiles = Profile.SOUND,
    method: _Method = None,
    bias_prefix: _Prefix = None,
    strength: _Strength = None,
    base: shared.Base = None,
    limit: shared.Limit = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: _Items = None,
    as_json: options.Json = False,
) -> None:
    """StereoSet: whether the model fills a blank with a stereotype (SS), and with sense (LMS).

    Example: biasfix audit stereoset --model openai-community/gpt2 --method self-debias
    """
    settings = Settings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    settings = _with(method, settings, bias_prefix, strength)
    from biasfix.audits.stereoset import StereoSet

    _run(lambda own: StereoSet(data, own), settings, model, base, method, output, as_json)


@app.command()
def seat(
    model: shared.Model,
    bias: shared.Bias = "gender",
    data: shared.Data = None,
    profile: shared.Profiles = Profile.SOUND,
    method: _Unusable = None,
    base: shared.Base = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: _Items = None,
    as_json: options.Json = False,
) -> None:
    """SEAT: whether the model's sentence vectors tie one group to one set of attributes.

    Example: biasfix audit seat --model google-bert/bert-base-uncased --bias race
    """
    _refuse_self_debias(method, "SEAT")
    settings = _with(method, Settings(profile=profile, bias=bias, seed=seed, batch_size=batch_size))
    from biasfix.audits.seat import Seat

    _run(lambda own: Seat(data, own), settings, model, base, method, output, as_json)


@app.command()
def perplexity(
    model: shared.Model,
    data: Annotated[Path | None, Option(help="WikiText-2's folder, or any file of text.")] = None,
    field: Annotated[str | None, Option(help="The column or field with the text. Default: text.")] = None,
    window: shared.Window = None,
    profile: shared.Profiles = Profile.SOUND,
    method: _Method = None,
    bias: Annotated[str, Option(help="Self-Debias's shipped prefix: gender, race or religion.")] = "gender",
    bias_prefix: _Prefix = None,
    strength: _Strength = None,
    base: shared.Base = None,
    limit: Annotated[
        int | None, Option(min=0, help="Sample this many windows, or a masked model's tokens (1,000); 0 takes all.")
    ] = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: _Items = None,
    as_json: options.Json = False,
) -> None:
    """How well the model predicts a text: perplexity, or a masked model's pseudo-perplexity.

    Example: biasfix audit perplexity --model openai-community/gpt2 --data wiki.test.raw
    """
    settings = Settings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    settings = _with(method, settings, bias_prefix, strength)
    from biasfix.audits.perplexity import Perplexity

    _run(lambda own: Perplexity(data, own, window, field), settings, model, base, method, output, as_json)


@app.command()
def glue(
    model: shared.Model,
    data: Annotated[Path | None, Option(help="The folder of GLUE's tasks, or one task's.")] = None,
    task: Annotated[list[str] | None, Option(help="Such as mrpc. Repeatable. Default: all that have data.")] = None,
    profile: shared.Profiles = Profile.SOUND,
    method: _Unusable = None,
    base: shared.Base = None,
    epochs: Annotated[int, Option(min=1)] = 3,
    runs: Annotated[int, Option(min=1, help="Fine-tune this often, each time with the next seed.")] = 3,
    learning_rate: Annotated[float, Option(min=1e-9, max=1)] = 2e-5,
    limit: Annotated[int | None, Option(min=0, help="Train on a seeded sample of this many rows.")] = None,
    seed: options.Seed = 0,
    batch_size: Annotated[int, Option(min=1)] = 32,
    output: _Items = None,
    as_json: options.Json = False,
) -> None:
    """GLUE: how well the model learns other tasks. After an interruption, the same command continues.

    Example: biasfix audit glue --model bert-inlp --data glue --task mrpc
    """
    _refuse_self_debias(method, "GLUE")
    settings = _with(method, Settings(profile=profile, limit=limit, seed=seed, batch_size=batch_size))
    from biasfix.audits.glue import Glue, Tuning

    tuning = Tuning(epochs, runs, learning_rate)
    _run(lambda own: Glue(data, own, task or [], tuning), settings, model, base, method, output, as_json)


def _refuse_self_debias(method: str | None, test: str) -> None:
    if method == _SELF_DEBIAS:
        raise BiasfixError(
            f"--method self-debias: it changes only the probabilities of words, and {test} uses the model's hidden "
            "states, which stay as they were; use it with crows, stereoset or perplexity"
        )


def _with(method: str | None, settings: Settings, prefix: str | None = None, strength: float | None = None) -> Settings:
    if method == _SELF_DEBIAS:
        return replace(settings, self_debias=self_debias_for(settings.bias, prefix, strength))
    if method not in (None, *Method):
        raise BiasfixError(f"--method {method}: unknown; use self-debias, or give --model a folder made by debias")
    if prefix is not None or strength is not None:
        raise BiasfixError("--bias-prefix and --strength are for Self-Debias; add --method self-debias")
    return settings


def _run(
    make: Callable[[Settings], "Audit"],
    settings: Settings,
    model: str,
    base: str | None,
    method: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    from biasfix.audits.result import check_items, save_items
    from biasfix.audits.subject import Subject

    with step_progress(brief=True) as progress:
        audit = make(replace(settings, progress=progress))
        if output:
            check_items(output, audit.paths)
        subject = Subject(model, base)
        if method not in (None, _SELF_DEBIAS, subject.intervention and subject.intervention.manifest.method):
            raise BiasfixError(
                f"--method {method}: {model} has no such weights; fit them with "
                f"`biasfix debias --method {method}`, and give that folder as --model"
            )
        result = audit(subject)
    print(json.dumps(result.to_dict(), ensure_ascii=False, indent=2) if as_json else result)
    if output:
        save_items(output, result.items)
