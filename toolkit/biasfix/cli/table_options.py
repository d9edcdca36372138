"""Options that rebalance and fairness share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import Format

if TYPE_CHECKING:
    from biasfix.formats.table.table import Table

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
    str | None, Option(help="The column with whose row it is. Default: speaker, if there is one.", **_COLUMN)
]
Drop = Annotated[
    list[str] | None,
    Option(help="What drop-named drops; a pattern such as F0* too. Repeatable.", **_COLUMN, **STRATEGIES),
]
Normalise = Annotated[
    list[str] | None,
    Option("--normalise", "--normalize", help="What normalise centres. Repeatable.", **_COLUMN, **STRATEGIES),
]
Baselines = Annotated[
    Path | None, Option(help="A table of the speakers' values to subtract. Default: their own means.", **STRATEGIES)
]
Ignore = Annotated[
    list[str] | None, Option(help="A column that is not a predictor. Repeatable.", **_COLUMN, **STRATEGIES)
]
Importances = Annotated[
    list[Path] | None, Option(help="A table of predictors' importances. Default: a forest's.", **STRATEGIES)
]
Trees = Annotated[int, Option(min=1, help="In each forest.", **STRATEGIES)]
LIST = """Strategies, by name or by the codes of Villarreal (2024). Join several with +.

\b
equal-groups             1.1    cut the larger group to the smaller
equal-classes            1.2    cut the commoner class to the rarer
trim-smaller-group       1.3.1  give it the larger's ratio of classes
trim-larger-group        1.3.2  give it the smaller's ratio of classes
match-smaller-group      1.4    give every group the smaller's counts
equal-classes-per-group  1.5    equal classes within each group
equal-cells              1.6    cut every cell to the smallest
drop-group-cues-10       2.1.1  drop the 10% that best tell the group
drop-group-cues-20, -50  2.1.2, 2.1.3
drop-differing-half      2.1.4  drop those that groups rank far apart
drop-differing-third     2.1.5  the same, more strictly
drop-named               2.2    drop the --drop columns
drop-pitch-extremes      2.3    drop F0min and F0max
normalise                3.1    subtract each speaker's mean
4.X.Y                           2.1.1, 2.2, 2.3 or 3.1, and then 1.3.Y
"""


@contextmanager
def opened(
    path: Path, groups: list[str], form: Format | None, encoding: str | None, sheet: str | None, separator: str | None
) -> Iterator["Table"]:
    from biasfix.formats.read.inputs import Inputs
    from biasfix.formats.read.opening import STDIN
    from biasfix.formats.table.table import Table, rereadable

    if path == STDIN and sys.stdin is None:
        raise BiasfixError("no input; give a table, or pipe one in")
    given = Inputs([path], None, None, encoding, form, sheet, separator)
    if len(given.paths) != 1:
        raise BiasfixError(f"{path}: it names {len(given.paths)} files; give one table")
    with rereadable(given.paths[0]) as copy:
        yield Table(copy, given.sources[0], (groups[0],), "--group", form, encoding)
