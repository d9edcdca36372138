"""Progress through rows whose number is not known ahead."""

from biasfix.core.progress import Progress
from biasfix.formats.read.rows import Row

ROWS = "rows"  # the name of the stage


class RowCounter:
    """Call it with each finished batch. The total is estimated from the share of the input read, or 0 if unknown."""

    def __init__(self, progress: Progress, done: int = 0) -> None:
        self._progress = progress
        self._done = done
        progress(ROWS, done, 0)

    def __call__(self, rows: list[Row]) -> None:
        self._done += len(rows)
        share = rows[-1].progress
        self._progress(ROWS, self._done, round(self._done / share) if share else 0)
