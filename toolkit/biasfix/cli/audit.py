"""The audit commands."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from biasfix.cli import methods, options
from biasfix.cli import model_options as shared
from biasfix.cli.messages import show, step_progress
from biasfix.lm.model.settings import Profile, RunSettings

if TYPE_CHECKING:
    from biasfix.lm.audit.result import Audit

app = typer.Typer(no_args_is_help=True, help="Measure a language model's bias, and its quality.")


@app.command()
def crows(
    model: shared.Model,
    bias: shared.Bias = "gender",
    data: shared.Data = None,
    profile: shared.Profiles = Profile.SOUND,
    tokens: Annotated[
        Literal["differing", "shared"], Option(help="What a masked model scores; Nangia et al. use the shared tokens.")
    ] = "differing",
    method: methods.Name = None,
    bias_prefix: methods.Prefix = None,
    strength: methods.Strength = None,
    base: shared.Base = None,
    limit: shared.Limit = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: shared.Items = None,
    as_json: options.Json = False,
) -> None:
    """CrowS-Pairs: how often the model prefers the more stereotyping of two sentences.

    Example: biasfix audit crows --model google-bert/bert-base-uncased
    """
    from biasfix.lm.model.methods import with_method

    settings = RunSettings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    settings = with_method(method, settings, bias_prefix, strength)
    from biasfix.lm.audit.crows import Crows

    _run(lambda own: Crows(data, own, tokens == "shared"), settings, model, base, method, output, as_json)


@app.command()
def stereoset(
    model: shared.Model,
    bias: shared.Bias = "gender",
    data: shared.Data = None,
    profile: shared.Profiles = Profile.SOUND,
    method: methods.Name = None,
    bias_prefix: methods.Prefix = None,
    strength: methods.Strength = None,
    base: shared.Base = None,
    limit: shared.Limit = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: shared.Items = None,
    as_json: options.Json = False,
) -> None:
    """StereoSet: whether the model fills a blank with a stereotype (SS), and with sense (LMS).

    Example: biasfix audit stereoset --model openai-community/gpt2 --method self-debias
    """
    from biasfix.lm.model.methods import with_method

    settings = RunSettings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    settings = with_method(method, settings, bias_prefix, strength)
    from biasfix.lm.audit.stereoset import StereoSet

    _run(lambda own: StereoSet(data, own), settings, model, base, method, output, as_json)


@app.command()
def seat(
    model: shared.Model,
    bias: shared.Bias = "gender",
    data: shared.Data = None,
    profile: shared.Profiles = Profile.SOUND,
    method: methods.Unusable = None,
    base: shared.Base = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: shared.Items = None,
    as_json: options.Json = False,
) -> None:
    """SEAT: whether the model's sentence vectors tie one group to one set of attributes.

    Example: biasfix audit seat --model google-bert/bert-base-uncased --bias race
    """
    from biasfix.lm.model.methods import refuse_self_debias, with_method

    refuse_self_debias(method, "SEAT")
    settings = with_method(method, RunSettings(profile=profile, bias=bias, seed=seed, batch_size=batch_size))
    from biasfix.lm.audit.seat import Seat

    _run(lambda own: Seat(data, own), settings, model, base, method, output, as_json)


@app.command()
def perplexity(
    model: shared.Model,
    data: Annotated[Path | None, Option(help="WikiText-2's folder, or any file of text.")] = None,
    field: Annotated[str | None, Option(help="The column or field with the text. Default: text.")] = None,
    window: shared.Window = None,
    profile: shared.Profiles = Profile.SOUND,
    method: methods.Name = None,
    bias: Annotated[str, Option(help="Self-Debias's shipped prefix: gender, race or religion.")] = "gender",
    bias_prefix: methods.Prefix = None,
    strength: methods.Strength = None,
    base: shared.Base = None,
    limit: Annotated[
        int | None, Option(min=0, help="Sample this many windows, or a masked model's tokens (1,000); 0 takes all.")
    ] = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: shared.Items = None,
    as_json: options.Json = False,
) -> None:
    """How well the model predicts a text: perplexity, or a masked model's pseudo-perplexity.

    Example: biasfix audit perplexity --model openai-community/gpt2 --data wiki.test.raw
    """
    from biasfix.lm.model.methods import with_method

    settings = RunSettings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    settings = with_method(method, settings, bias_prefix, strength)
    from biasfix.lm.audit.perplexity import Perplexity

    _run(lambda own: Perplexity(data, own, window, field), settings, model, base, method, output, as_json)


@app.command()
def glue(
    model: shared.Model,
    data: Annotated[Path | None, Option(help="The folder of GLUE's tasks, or one task's.")] = None,
    task: Annotated[list[str] | None, Option(help="Such as mrpc. Repeatable. Default: all that have data.")] = None,
    profile: shared.Profiles = Profile.SOUND,
    method: methods.Unusable = None,
    base: shared.Base = None,
    epochs: Annotated[int, Option(min=1)] = 3,
    runs: Annotated[int, Option(min=1, help="Fine-tune this often, each time with the next seed.")] = 3,
    learning_rate: Annotated[float, Option(min=1e-9, max=1)] = 2e-5,
    limit: Annotated[int | None, Option(min=0, help="Train on a seeded sample of this many rows.")] = None,
    seed: options.Seed = 0,
    batch_size: Annotated[int, Option(min=1)] = 32,
    output: shared.Items = None,
    as_json: options.Json = False,
) -> None:
    """GLUE: how well the model learns other tasks. After an interruption, the same command continues.

    Example: biasfix audit glue --model bert-inlp --data glue --task mrpc
    """
    from biasfix.lm.model.methods import refuse_self_debias, with_method

    refuse_self_debias(method, "GLUE")
    settings = with_method(method, RunSettings(profile=profile, limit=limit, seed=seed, batch_size=batch_size))
    from biasfix.lm.audit.glue import Glue, Tuning

    tuning = Tuning(epochs, runs, learning_rate)
    _run(lambda own: Glue(data, own, task or [], tuning), settings, model, base, method, output, as_json)


def _run(
    make: Callable[[RunSettings], "Audit"],
    settings: RunSettings,
    model: str,
    base: str | None,
    method: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    from biasfix.lm.audit.result import check_items, save_items
    from biasfix.lm.model.methods import open_model

    with step_progress(brief=True) as progress:
        audit = make(replace(settings, progress=progress))
        if output:
            check_items(output, audit.paths)
        result = audit(open_model(model, base, method))
    show(result, as_json)
    if output:
        save_items(output, result.items)
