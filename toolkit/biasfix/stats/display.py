"""Results as aligned text, and as JSON values."""

import math
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len


def json_number(number: float, digits: int | None = 10) -> float | None:
    """Round a number, unless `digits` is None. NaN and infinity, which JSON lacks, become null."""
    if not math.isfinite(number):
        return None
    return float(number if digits is None else round(number, digits))


def estimate_json(estimate: Any, key: str = "value", digits: int = 10) -> dict[str, Any]:
    """For anything that has a `value` and an `interval`. `key` is the value's name in the JSON."""
    value, *interval = (json_number(number, digits) for number in (estimate.value, *estimate.interval))
    return {key: value, "interval": interval}


def text_table(rows: Sequence[Sequence[str]], *, gap: int = 3, align_right: bool = False) -> list[str]:
    """The lines of a table, aligned for wide characters too. The first column is always aligned left."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if align_right and column > 0 else cell + padding

    return [(" " * gap).join(pad(column, cell) for column, cell in enumerate(row)).rstrip() for row in rows]
