"""Options that rebalance and fairness share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from biasfix.stats.strategies import Step

STRATEGIES = dict[str, Any](rich_help_panel="Strategies")
_COLUMN = dict[str, Any](metavar="COLUMN")

File = Annotated[
    Path, Argument(help="CSV, TSV, xlsx, Parquet, JSON or JSON Lines; - is standard input.", metavar="TABLE")
]
Group = Annotated[
    list[str], Option(help="The column with each row's group. Several give their intersections.", **_COLUMN)
]
Label = Annotated[str, Option(help="The column with each row's true class.", **_COLUMN)]
Speaker = Annotated[
    str | None, Option(help="The column with each row's speaker. Default: speaker, if there is one.", **_COLUMN)
]
Drop = Annotated[
    list[str] | None,
    Option(help="A column for drop-named, or a pattern such as F0*. Repeatable.", **_COLUMN, **STRATEGIES),
]
Normalise = Annotated[
    list[str] | None,
    Option("--normalise", "--normalize", help="A column for normalise. Repeatable.", **_COLUMN, **STRATEGIES),
]
Baselines = Annotated[
    Path | None,
    Option(help="A table of the values that normalise subtracts. Default: each speaker's mean.", **STRATEGIES),
]
Ignore = Annotated[
    list[str] | None, Option(help="A column that is not a predictor. Repeatable.", **_COLUMN, **STRATEGIES)
]
Importances = Annotated[
    list[Path] | None, Option(help="A table of predictors' importances, in place of forests. Repeatable.", **STRATEGIES)
]
Trees = Annotated[int, Option(min=1, help="The number of trees in each random forest.", **STRATEGIES)]

STRATEGY_HELP = "\n".join(
    [
        "Strategies, by name or by the codes of Villarreal (2024). Join several with +.\n\n\b",
        *(f"{step:<25}{step.code:<7}{step.rule}" for step in Step),
        f"{'baseline':<25}{'0.0':<7}change nothing",
        f"{'':<25}{'4.X.Y':<7}2.1.1, 2.2, 2.3 or 3.1, and then 1.3.Y",
    ]
)
