"""The commands for classifiers on tables."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import biasfix
from biasfix.cli import options
from biasfix.cli.declare import Arguments, command, with_progress
from biasfix.cli.messages import show
from biasfix.formats.read.opening import STDIN
from biasfix.stats.strategies import TREES, Step

_STRATEGIES = dict[str, Any](rich_help_panel="Strategies")
_COLUMN = dict[str, Any](metavar="COLUMN")
STRATEGY_HELP = "\n".join(
    [
        "Strategies, by name or by the codes of Villarreal (2024). Join several with +.\n\n\b",
        *(f"{step:<25}{step.code:<7}{step.rule}" for step in Step),
        f"{'baseline':<25}{'0.0':<7}change nothing",
        f"{'':<25}{'4.X.Y':<7}2.1.1, 2.2, 2.3 or 3.1, and then 1.3.Y",
    ]
)


def _table_options(
    file: Annotated[
        Path, Argument(help="CSV, TSV, xlsx, Parquet, JSON or JSON Lines; - is standard input.", metavar="TABLE")
    ],
    group: Annotated[
        list[str], Option(help="The column with each row's group. Several give their intersections.", **_COLUMN)
    ],
    label: Annotated[str, Option(help="The column with each row's true class.", **_COLUMN)],
    speaker: Annotated[
        str | None, Option(help="The column with each row's speaker. Default: speaker, if there is one.", **_COLUMN)
    ] = None,
    na: Annotated[
        str | None,
        Option(
            help="What NA means as a group or label. Default: the column's other values decide.",
            metavar="missing|value",
        ),
    ] = None,
    drop: Annotated[
        list[str] | None,
        Option(help="A column for drop-named, or a pattern such as F0*. Repeatable.", **_COLUMN, **_STRATEGIES),
    ] = None,
    normalise: Annotated[
        list[str] | None,
        Option("--normalise", "--normalize", help="A column for normalise. Repeatable.", **_COLUMN, **_STRATEGIES),
    ] = None,
    baselines: Annotated[
        Path | None,
        Option(help="A table of the values that normalise subtracts. Default: each speaker's mean.", **_STRATEGIES),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A column that is not a predictor. Repeatable.", **_COLUMN, **_STRATEGIES)
    ] = None,
    importances: Annotated[
        list[Path] | None,
        Option(help="A table of predictors' importances, in place of forests. Repeatable.", **_STRATEGIES),
    ] = None,
    trees: Annotated[int, Option(min=1, help="The number of trees in each random forest.", **_STRATEGIES)] = TREES,
) -> None: ...


@command(_table_options, options.input_options, without=["field"])
def rebalance(
    arguments: Arguments,
    strategy: Annotated[list[str], Option(help="See below. Several are applied in order.", metavar="NAME")],
    drop_blank: Annotated[bool, Option("--drop-blank", help="Leave out rows that have no group or label.")] = False,
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    seed: options.Seed = 0,
    as_json: Annotated[bool, Option("--json", help="Print the counts as JSON. Only -o gets the table.")] = False,
) -> None:
    """Make a training table fairer by removing rows or predictors. The output has the input's format.

    Example: biasfix rebalance tokens.csv --group gender --label r --strategy trim-smaller-group -o fair.csv
    """
    to_stdout = output in (None, STDIN)
    if to_stdout:
        arguments["output"] = None if as_json else STDIN
    result = biasfix.rebalance(**arguments)
    if to_stdout and not as_json:  # the table has taken standard output
        print(result, file=sys.stderr)
    else:
        show(result, as_json)


@command(_table_options, options.input_options, without=["field"])
def fairness(
    arguments: Arguments,
    prediction: Annotated[
        str | None,
        Option(help="The column of predictions. Default: prediction, or detect's verdict.", metavar="COLUMN"),
    ] = None,
    threshold: Annotated[float | None, Option(help="Read the predictions as scores, positive from here up.")] = None,
    positive: Annotated[str | None, Option(help="The class that a high score means.", metavar="CLASS")] = None,
    reference: Annotated[
        str | None, Option(help="The group that gaps are measured from. Default: male, or the largest of many.")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        Option(help="Train a forest under these strategies, or all.", metavar="NAME,...", **_STRATEGIES),
    ] = None,
    folds: Annotated[int, Option(min=2, help="The number of cross-validation folds.", **_STRATEGIES)] = 5,
    plot: Annotated[Path | None, Option("--plot", "--output", "-o", help="Save a plot, as .png, .svg or .pdf.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure the gaps between groups in accuracy and recall, for your predictions or under each strategy.

    Example: biasfix fairness results.csv --group gender --label truth --prediction guess

    Example: biasfix fairness tokens.csv --group gender --label r --speaker who --strategy all -o plot.png
    """
    show(with_progress(biasfix.fairness, arguments), as_json)
