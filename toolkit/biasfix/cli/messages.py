"""What commands print: results on standard output, and notes and progress on standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from biasfix.cli.streams import say
from biasfix.core.progress import Progress, log, no_progress
from biasfix.formats.progress import ROWS
from biasfix.formats.write.escapes import printable, printable_json

LOG_EVERY = 30.0  # seconds between lines of progress, where there is no terminal to redraw


def show(result: Any, as_json: bool = False) -> None:
    """Print a result as JSON, or as its text."""
    text = json.dumps(result.to_dict(), ensure_ascii=False, indent=2) if as_json else str(result)
    print(printable_json(text) if as_json else printable(text), flush=True)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Print the library's log on standard error, and restore the logger afterwards."""
    handler = _NoteHandler()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def step_progress(brief: bool = False, *, hidden: bool = False) -> Iterator[Progress]:
    """Show progress as bars on a terminal, or as a line now and then in a log.

    If `brief`, the bars disappear when the work ends, and a log gets no line for a stage's start or end.
    """
    if hidden or not sys.stderr.isatty():
        yield no_progress if hidden else _ProgressLog(brief)
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TimeElapsedColumn(),
        rich.BarColumn(bar_width=20),
        rich.TextColumn("{task.description}", markup=False),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=brief, redirect_stdout=False) as bars:
        meter = _Meter()
        tasks: dict[str, rich.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task("", total=None)
            description = printable(meter.describe(stage, done, total))
            bars.update(tasks[stage], description=description, completed=done, total=total or None)

        yield update


class _Meter:
    def __init__(self) -> None:
        self.starts: dict[str, tuple[float, int]] = {}  # the time and the count at each stage's first report

    def describe(self, stage: str, done: int, total: int) -> str:
        """The count, the rate and the time left. Work done before the first report does not count towards the rate."""
        now = time.monotonic()
        start_time, start_count = self.starts.setdefault(stage, (now, done))
        if stage == ROWS:
            parts = [f"{done:,} {'row' if done == 1 else 'rows'}"]
        else:
            parts = [f"{stage}: step {done} of {total}" if total else f"{stage}: step {done}"]
        if done > start_count:
            rate = (done - start_count) / max(now - start_time, 1e-9)
            parts.append(f"{rate:,.0f} a second" if rate >= 10 else f"{rate:.2f} a second")
            if total:
                parts += [f"{done / total:.0%}", f"{timedelta(seconds=round((total - done) / rate))} left"]
        return ", ".join(parts)


class _ProgressLog(_Meter):
    def __init__(self, brief: bool) -> None:
        super().__init__()
        self._brief = brief
        self._last_line = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        starts_or_ends = stage not in self.starts or done == total
        description = self.describe(stage, done, total)
        if (starts_or_ends and not self._brief) or time.monotonic() - self._last_line >= LOG_EVERY:
            say(description)
            self._last_line = time.monotonic()
