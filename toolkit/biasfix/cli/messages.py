"""Diagnostics and progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from biasfix.writing.escapes import printable

_LOG_EVERY = 30.0  # seconds between lines of progress, where there is no terminal to redraw


def say(message: str) -> None:
    print(f"biasfix: {printable(message).replace(chr(10), ' ')}", file=sys.stderr, flush=True)


@contextmanager
def step_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Report (stage, done, total): as bars on a terminal, and as a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _Log()
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    with Progress(console=Console(stderr=True)) as bars:
        tasks: dict[str, TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total, completed=done)
            bars.update(tasks[stage], completed=done)

        yield update


@contextmanager
def row_progress(shown: bool) -> Iterator[Callable[[int], None]]:
    """Count finished rows on the terminal."""
    if not shown:
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.completed:,} rows", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task("", total=None))


class _Log:
    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, int]] = {}
        self._last = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, new = time.monotonic(), stage not in self._starts
        began, first = self._starts.setdefault(stage, (now, done))
        if new or done == total or now - self._last > _LOG_EVERY:
            left = (
                f", {(now - began) / (done - first) * (total - done) / 60:.0f} min left" if first < done < total else ""
            )
            say(f"{stage}: step {done} of {total}{left}")
            self._last = now
