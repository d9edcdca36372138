"""The compare command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from biasfix.cli import model_options as shared
from biasfix.cli import options
from biasfix.cli.messages import show, step_progress
from biasfix.lm.model.settings import Profile


def compare(
    models: Annotated[
        list[str] | None,
        Argument(help="The model, and then its versions: folders made by debias, or other models.", metavar="MODEL..."),
    ] = None,
    self_debias: Annotated[bool, Option("--self-debias", help="Also test the model with Self-Debias.")] = False,
    test: Annotated[
        list[str] | None, Option(help="stereoset, crows, seat (the default three), perplexity or glue. Repeatable.")
    ] = None,
    bias: shared.Bias = "gender",
    data: Annotated[Path | None, Option(help="The benchmarks' parent folder. Default: data fetch's folder.")] = None,
    profile: shared.Profiles = Profile.SOUND,
    limit: shared.Limit = None,
    window: shared.Window = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Plot bias against quality, as .png, .svg or .pdf.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare a model with its debiased versions, and warn where less bias has cost quality.

    Example: biasfix compare google-bert/bert-base-uncased bert-inlp bert-cda --self-debias -o plot.png
    """
    arguments = {name: value for name, value in locals().items() if name != "as_json"}
    from biasfix.lm.audit import api

    with step_progress(brief=True) as progress:
        comparison = api.compare(progress=progress, **arguments)
    show(comparison, as_json)
