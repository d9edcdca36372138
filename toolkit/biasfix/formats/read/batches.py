"""Grouping rows, so that a file is read in bulk and a pipe is answered at once."""

import threading
from collections.abc import Iterator

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.rows import Row

_PAUSE = 0.002  # seconds without a new row, after which the waiting rows are passed on


def in_batches(rows: Iterator[Row], max_rows: int) -> Iterator[list[Row]]:
    """Full batches, for a regular file. An error is raised only after the rows before it have been yielded."""
    pending, length = list[Row](), 0
    try:
        for row in rows:
            pending.append(row)
            if (length := length + len(repr(row.fields))) >= MAX_TEXT or len(pending) == max_rows:
                yield pending
                pending, length = [], 0
    except InputError:
        yield from filter(None, [pending])
        raise
    yield from filter(None, [pending])


def as_available(rows: Iterator[Row], max_rows: int) -> Iterator[list[Row]]:
    """Batches of the rows that have arrived, which a thread reads. Errors are raised as in `in_batches`."""
    changed = threading.Condition()
    pending: list[Row] = []
    ended: list[BaseException | None] = []  # gets one item when the thread stops: its error, or None
    length = 0

    def is_full() -> bool:
        return len(pending) >= max_rows or length >= MAX_TEXT

    def fill() -> None:
        nonlocal length
        outcome = None
        try:
            for row in rows:
                with changed:
                    changed.wait_for(lambda: not is_full())
                    pending.append(row)
                    length += len(repr(row.fields))
                    changed.notify()
        except BaseException as error:
            outcome = error
        with changed:
            ended.append(outcome)
            changed.notify()

    threading.Thread(target=fill, daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: pending or ended)
            while not (is_full() or ended) and changed.wait(_PAUSE):
                pass
            batch, length = pending.copy(), 0
            pending.clear()
            changed.notify()
        if batch:
            yield batch
        elif ended[0]:
            raise ended[0]
        else:
            return
