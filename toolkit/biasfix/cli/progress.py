"""How far a run over rows has come: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from biasfix.cli.messages import LOG_EVERY, say


class _Pace:
    def __init__(self, rows: int) -> None:
        self._began, self._before, self._rows = time.monotonic(), rows, rows

    def __call__(self, rows: int, share: float) -> str:
        """`share` is how much of the input is done, or 0 where its length is not known."""
        self._rows += rows
        rate = (self._rows - self._before) / max(time.monotonic() - self._began, 1e-9)
        words = f"{self._rows:,} row{'s' * (self._rows != 1)}, {rate:,.{0 if rate >= 10 else 2}f} a second"
        if not (share and rate):
            return words
        return f"{words}, {share:.0%}, {timedelta(seconds=round(self._rows * (1 / share - 1) / rate))} left"


@contextmanager
def row_progress(shown: bool, rows: int = 0) -> Iterator[Callable[[int, float], None]]:
    """`rows` were done by an earlier run, and do not count towards the rate."""
    pace, last = _Pace(rows), time.monotonic()

    def log(rows: int, share: float) -> None:
        nonlocal last
        words = pace(rows, share)
        if shown and time.monotonic() - last >= LOG_EVERY:
            say(words)
            last = time.monotonic()

    if not (shown and sys.stderr.isatty()):
        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = TimeElapsedColumn(), BarColumn(20), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda rows, share: bar.update(
            task, description=pace(rows, share), completed=share, total=1 if share else None, refresh=rows > 100
        )
