"""The fairness command."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from biasfix.cli import options
from biasfix.cli import table_options as shared
from biasfix.cli.messages import show, step_progress
from biasfix.stats.strategies import TREES


def fairness(
    context: Context,
    file: shared.File,
    group: shared.Group,
    label: shared.Label,
    prediction: Annotated[
        str | None,
        Option(help="The column of predictions. Default: prediction, or detect's verdict.", metavar="COLUMN"),
    ] = None,
    threshold: Annotated[float | None, Option(help="Read the predictions as scores, positive from here up.")] = None,
    positive: Annotated[str | None, Option(help="The class that a high score means.", metavar="CLASS")] = None,
    speaker: shared.Speaker = None,
    reference: Annotated[
        str | None, Option(help="The group that gaps are measured from. Default: male, or the largest of many.")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        Option(help="Train a forest under these strategies, or all.", metavar="NAME,...", **shared.STRATEGIES),
    ] = None,
    folds: Annotated[int, Option(min=2, help="The number of cross-validation folds.", **shared.STRATEGIES)] = 5,
    drop: shared.Drop = None,
    normalise: shared.Normalise = None,
    baselines: shared.Baselines = None,
    ignore: shared.Ignore = None,
    importances: shared.Importances = None,
    trees: shared.Trees = TREES,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    plot: Annotated[Path | None, Option("--plot", "--output", "-o", help="Save a plot, as .png, .svg or .pdf.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure the gaps between groups in accuracy and recall, for your predictions or under each strategy.

    Example: biasfix fairness results.csv --group gender --label truth --prediction guess

    Example: biasfix fairness tokens.csv --group gender --label r --speaker who --strategy all -o plot.png
    """
    from biasfix.tables.fairness import api

    arguments = {name: value for name, value in context.params.items() if name != "as_json"}
    with step_progress(brief=True) as progress:
        report = api.fairness(**arguments, progress=progress)
    show(report, as_json)
