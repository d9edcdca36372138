"""Grouping rows, so that a file is read in bulk and a pipe is answered at once."""

import threading
from collections.abc import Iterator
from queue import Empty, Queue

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.rows import Row

_PAUSE = 0.002  # seconds without a new row, after which the waiting rows are passed on
_READ_AHEAD = 16  # rows; only a few, since each may be large


def in_batches(rows: Iterator[Row | None], max_rows: int) -> Iterator[list[Row]]:
    """None ends a batch early. An error is raised only after the rows before it have been yielded."""
    pending: list[Row] = []
    length = 0
    try:
        for row in rows:
            if row:
                pending.append(row)
                length += len(repr(row.fields))
            if pending and (row is None or length >= MAX_TEXT or len(pending) == max_rows):
                yield pending
                pending, length = [], 0
    except InputError:
        yield from filter(None, [pending])
        raise
    yield from filter(None, [pending])


def with_pauses(rows: Iterator[Row]) -> Iterator[Row | None]:
    """The rows, which a thread reads, and a None whenever the next one has not arrived yet."""
    arrived: Queue[Row | BaseException | None] = Queue(_READ_AHEAD)  # it ends with the thread's error, or with None

    def fill() -> None:
        try:
            for row in rows:
                arrived.put(row)
            arrived.put(None)
        except BaseException as error:
            arrived.put(error)

    threading.Thread(target=fill, daemon=True).start()
    while True:
        try:
            item = arrived.get(timeout=_PAUSE)
        except Empty:
            yield None
            item = arrived.get()
        if item is None:
            return
        if isinstance(item, BaseException):
            raise item
        yield item
