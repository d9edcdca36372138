"""Batches of whatever has arrived, so that a file is read in bulk and a pipe is answered at once."""

import threading
from collections.abc import Iterator

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.rows import Row

_SETTLE = 0.002  # seconds of silence after which the rows in hand are answered


def in_batches(rows: Iterator[Row], most: int) -> Iterator[list[Row]]:
    """For rows that never keep the reader waiting. An error is raised as in `as_available`."""
    held, size = list[Row](), 0
    try:
        for row in rows:
            held.append(row)
            if (size := size + len(repr(row.fields))) >= MAX_TEXT or len(held) == most:
                yield held
                held, size = [], 0
    except InputError:
        yield from filter(None, [held])
        raise
    yield from filter(None, [held])


def as_available(rows: Iterator[Row], most: int) -> Iterator[list[Row]]:
    """An error in reading is raised only after every row before it has been yielded."""
    changed = threading.Condition()
    held: list[Row] = []
    ended: list[BaseException | None] = []
    size = 0

    def full() -> bool:
        return len(held) >= most or size >= MAX_TEXT

    def fill() -> None:
        nonlocal size
        outcome = None
        try:
            for row in rows:
                weight = len(repr(row.fields))
                with changed:
                    changed.wait_for(lambda: not full())
                    held.append(row)
                    size += weight
                    changed.notify()
        except BaseException as error:
            outcome = error
        with changed:
            ended.append(outcome)
            changed.notify()

    threading.Thread(target=fill, daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: held or ended)
            while not (full() or ended) and changed.wait(_SETTLE):
                pass
            batch, size = held.copy(), 0
            held.clear()
            changed.notify()
        if batch:
            yield batch
        elif ended[0]:
            raise ended[0]
        else:
            return
