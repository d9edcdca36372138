"""One job's share of the input."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import Row

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    number: int  # from 1
    count: int

    @classmethod
    def parse(cls, given: str) -> "Shard":
        number, _, count = given.partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count) < 10**9):
            raise BiasfixError(f"--shard {given}: give I/N, with I from 1 to N, as in 1/4")
        return cls(int(number), int(count))

    def stretch(self, rows: Iterator[Row], total: int) -> Iterator[Row]:
        """Rows that lie together, so that the shards' outputs, joined in order, are the whole."""
        start, stop = (total * number // self.count for number in (self.number - 1, self.number))
        for done, row in enumerate(islice(rows, start, stop), 1):
            row.progress = done / (stop - start)
            yield row

    def dealt(self, items: Iterator[T]) -> Iterator[T]:
        return islice(items, self.number - 1, None, self.count)
