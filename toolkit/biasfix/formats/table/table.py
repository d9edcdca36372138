"""A user's table, which can be read more than once."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.fields import find_field, look_up
from biasfix.formats.read.opening import STDIN, is_regular
from biasfix.formats.read.reader import read_rows
from biasfix.formats.read.rows import Format, Row, Source
from biasfix.formats.read.tables import surplus_field


class Table:
    """Its header is found by one of `keys`, a column that it must have. `flag` is how the user names that."""

    def __init__(
        self,
        path: Path,
        source: Source,
        keys: tuple[str, ...],
        flag: str,
        form: Format | None = None,
        encoding: str | None = None,
    ) -> None:
        self.source, self._path, self._keys, self._form, self._encoding = source, path, keys, form, encoding
        source.field_option = flag
        self._told = replace(source, quiet=True)
        names: dict[str, None] = {}
        self._examples: list[Row] = []  # among them, every field is there
        for row in self._read(source):
            if not names.keys() >= row.fields.keys():
                names |= dict.fromkeys(row.fields)
                self._examples.append(row)
            if source.header:
                break
        if not names:
            raise BiasfixError(f"{source.name}: no rows; give a table with a header and rows")
        self.names = list(names)

    def rows(self) -> Iterator[Row]:
        return self._read(replace(self._told, header={}))

    def _read(self, source: Source) -> Iterator[Row]:
        for row in read_rows(self._path, source, self._form, self._keys, self._encoding):
            if row.problem:
                named = len(row.fields.get(surplus_field(source)) or ()) == 1 and row.number == 2
                raise BiasfixError(f"{row.place}: {row.problem}" + ", or in R use row.names=FALSE" * named)
            yield row

    def find(self, *wanted: str) -> str | None:
        """The first that is a column, or a path such as bias.biased into one."""
        for name in wanted:
            if (column := find_field(self.names, [name])) is not None:
                return column
            if any(look_up(row.fields, [name]) for row in self._examples):
                return name
        return None

    def column(self, name: str, flag: str) -> str:
        if (found := self.find(name)) is None:
            raise BiasfixError(f"{flag} {name}: {self.source.name} has no such column (it has {quoted(self.names)})")
        return found

    def columns(self, given: Iterable[str], flag: str) -> list[str]:
        """Each of `given` is a name, a pattern such as F0*, or several of those between commas."""
        found = []
        for name in (part for own in given for part in ([own] if self.find(own) else own.split(","))):
            matches = [] if self.find(name) else [own for own in self.names if fnmatchcase(own, name.strip())]
            found += matches or [self.column(name.strip(), flag)]
        if nested := [name for name in found if name not in self.names]:
            raise BiasfixError(f"{flag} {nested[0]}: it lies inside another column; name a whole column")
        return list(dict.fromkeys(found))


def quoted(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(repr(name[:40]) for name in names[:most]) + (
        f" and {len(names) - most} more" if len(names) > most else ""
    )


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """A pipe is copied to a temporary file."""
    if path != STDIN and (is_regular(path) or path.is_dir() or not path.exists()):
        yield path
        return
    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "table" + "".join(path.suffixes))
        with copy.open("wb") as out:
            shutil.copyfileobj(sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb")), out)
        yield copy
