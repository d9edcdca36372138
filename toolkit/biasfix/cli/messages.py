"""What commands print: figures, and on standard error diagnostics and progress."""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from biasfix.core.progress import log
from biasfix.formats.write.escapes import printable

LOG_EVERY = 30.0  # seconds between lines of progress, where there is no terminal to redraw


def say(message: str) -> None:
    print(f"biasfix: {printable(message).replace(chr(10), ' ')}", file=sys.stderr, flush=True)


def show(found: Any, as_json: bool) -> None:
    """Figures, on standard output: their `to_dict`, or their text."""
    print(json.dumps(found.to_dict(), ensure_ascii=False, indent=2) if as_json else found, flush=True)


def discard_output() -> None:
    """After a broken pipe, so that Python's last flush does not complain of it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
def step_progress(brief: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Report (stage, done, total): as bars on a terminal, and as a line now and then in a log.

    If `brief`, the bars go when the work ends, and a log hears nothing of short work.
    """
    if not sys.stderr.isatty():
        yield _Log(brief)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    with Progress(console=Console(stderr=True), transient=brief) as bars:
        tasks: dict[str, TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(escape(printable(stage)), total=total, completed=done)
            bars.update(tasks[stage], completed=done)

        yield update


class _Log:
    def __init__(self, brief: bool) -> None:
        self._starts: dict[str, tuple[float, int]] = {}
        self._brief, self._last = brief, time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, new = time.monotonic(), stage not in self._starts
        began, first = self._starts.setdefault(stage, (now, done))
        if (not self._brief and (new or done == total)) or now - self._last > LOG_EVERY:
            left = (
                f", {(now - began) / (done - first) * (total - done) / 60:.0f} min left" if first < done < total else ""
            )
            say(f"{stage}: step {done} of {total}{left}")
            self._last = now
