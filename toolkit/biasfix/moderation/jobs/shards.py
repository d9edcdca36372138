"""A shard is one job's part of an input that several jobs share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from biasfix.core.errors import UsageError
from biasfix.formats.read.rows import Row

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    number: int  # from 1
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        number, _, count = str(text).partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count) < 10**9):
            raise UsageError(f"--shard {text}: not valid", "pass I/N, with I from 1 to N, as in 1/4")
        return cls(int(number), int(count))

    def consecutive(self, rows: Iterator[Row], total: int) -> Iterator[Row]:
        """One run of rows, so that the shards' outputs, joined in order, equal the output of a single job."""
        start = total * (self.number - 1) // self.count
        stop = total * self.number // self.count
        for done, row in enumerate(islice(rows, start, stop), 1):
            row.progress = done / (stop - start)
            yield row

    def every_nth(self, items: Iterable[T]) -> Iterator[T]:
        return islice(items, self.number - 1, None, self.count)
