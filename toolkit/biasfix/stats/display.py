"""Results as aligned text, and as JSON values."""

import math
from collections.abc import Sequence

from rich.cells import cell_len


def for_json(number: float) -> float | None:
    return round(number, 10) if math.isfinite(number) else None


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ((cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return ["   ".join(cells).rstrip() for cells in padded]
