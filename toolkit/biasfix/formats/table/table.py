"""A user's table, which can be read more than once."""

import shutil
import sys
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from biasfix.core.errors import InputError, UsageError
from biasfix.formats.read.fields import find_field, look_up, surplus_field
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.reader import read_rows
from biasfix.formats.read.rows import Format, Row, Source


@dataclass
class Table:
    """The header is the row that has one of the `keys`. Errors say that `key_option` chooses that column."""

    path: Path
    source: Source
    keys: tuple[str, ...]
    key_option: str
    input_format: Format | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.source.field_option = self.key_option
        self._unread_source = replace(self.source, quiet=True)  # so that notes appear only on the first reading
        names: dict[str, None] = {}
        self._sample_rows: list[Row] = []  # together they have every field
        for row in self._read(self.source):
            if not names.keys() >= row.fields.keys():
                names |= dict.fromkeys(row.fields)
                self._sample_rows.append(row)
            if self.source.header:
                break
        if not names:
            raise InputError(f"{self.source.name}: no rows", "pass a table with a header and rows")
        self.names = list(names)

    def rows(self) -> Iterator[Row]:
        return self._read(replace(self._unread_source, header={}))

    def scan(self, *consumers: Callable[[Row], object]) -> Sequence[int]:
        """Read the table once, and pass each row to every consumer. Returns the rows' line numbers."""
        numbers = array("q")
        for row in self.rows():
            numbers.append(row.number)
            for consume in consumers:
                consume(row)
        return numbers

    def _read(self, source: Source) -> Iterator[Row]:
        for row in read_rows(self.path, source, self.input_format, self.keys, self.encoding):
            if row.problem:
                # R writes each row's name as one more cell than the header has.
                from_r = row.number == 2 and len(row.fields.get(surplus_field(source)) or ()) == 1
                raise InputError(f"{row.place}: {row.problem}", "in R, use row.names=FALSE" if from_r else None)
            yield row

    def find(self, *candidates: str) -> str | None:
        """The first candidate that is a column, or a path into a column such as bias.biased."""
        for name in candidates:
            if (column := find_field(self.names, [name])) is not None:
                return column
            if any(look_up(row.fields, [name]) for row in self._sample_rows):
                return name
        return None

    def column(self, name: str, option: str) -> str:
        if (column := self.find(name)) is None:
            raise UsageError(f"{option} {name}: no such column in {self.source.name}", f"it has {quoted(self.names)}")
        return column

    def columns(self, arguments: Iterable[str], option: str) -> list[str]:
        """Each argument is a name, a pattern such as F0*, or several of those joined by commas."""
        columns = []
        for argument in arguments:
            for name in [argument] if self.find(argument) else map(str.strip, argument.split(",")):
                matches = [] if self.find(name) else [column for column in self.names if fnmatchcase(column, name)]
                columns += matches or [self.column(name, option)]
        if nested := [name for name in columns if name not in self.names]:
            raise UsageError(f"{option} {nested[0]}: it is inside another column", "name a whole column")
        return list(dict.fromkeys(columns))


@contextmanager
def open_table(inputs: Inputs, keys: Sequence[str], key_option: str) -> Iterator[Table]:
    """Open the only file of `inputs`. A pipe is first copied to a temporary file, so that it can be read again."""
    if not keys:
        raise UsageError(f"{key_option} is empty", "name a column")
    if len(inputs.paths) != 1:
        raise UsageError(f"the table's name matches {len(inputs.paths)} files", "pass one table")
    path = inputs.paths[0]
    input_format = Format(inputs.input_format) if inputs.input_format else None
    if inputs.is_regular:
        yield Table(path, inputs.sources[0], (keys[0],), key_option, input_format, inputs.encoding)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table" + "".join(path.suffixes))
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as pipe, copy.open("wb") as out:
            shutil.copyfileobj(pipe, out)
        yield Table(copy, inputs.sources[0], (keys[0],), key_option, input_format, inputs.encoding)


def quoted(names: Sequence[str], limit: int = 12) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(repr(name[:40]) for name in names[:limit]) + more
