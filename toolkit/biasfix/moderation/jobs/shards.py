"""A shard is one job's part of an input that several jobs share."""

from collections.abc import Iterator
from itertools import islice

from biasfix.core.errors import UsageError
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import Row


class Shard:
    """Part I of N, counted from 1, from the text "I/N"."""

    def __init__(self, text: str) -> None:
        number, _, count = str(text).partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count) < 10**9):
            raise UsageError(f"--shard {text}: not valid", "pass I/N, with I from 1 to N, as in 1/4")
        self.number, self.count = int(number), int(count)
        self.every_nth = slice(self.number - 1, None, self.count)

    def rows(self, inputs: Inputs) -> Iterator[Row]:
        """One run of rows, so that the shards' outputs, joined in order, equal the output of a single job."""
        if not inputs.is_regular:  # a pipe's length is not known, so its rows are taken in turn
            yield from islice(inputs.rows(), self.number - 1, None, self.count)
            return
        total = inputs.count()
        start = total * (self.number - 1) // self.count
        stop = total * self.number // self.count
        for done, row in enumerate(islice(inputs.rows(), start, stop), 1):
            row.progress = done / (stop - start)
            yield row
