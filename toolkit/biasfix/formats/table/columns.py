"""A table's columns as categories, and the one pass that reads them."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.cells import verdict_of
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import Row, place
from biasfix.formats.table.table import Table, quoted
from biasfix.formats.write.values import as_cell, escape_surrogates

BLANK = -1
_MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,20})(?:\.\d{1,20})?")


def cell_of(row: Row, name: str) -> str:
    """Empty where the value is missing, however that is spelled."""
    value = row.fields[name] if name in row.fields else (look_up(row.fields, [name]) or (name, None))[1]
    return "" if (text := as_cell(value).strip()).lower() in _MISSING else text


def category_key(text: str) -> str:
    """What two spellings of one category share: Female and female, 1 and 1.0."""
    if _PLAIN_NUMBER.fullmatch(text):
        return f"{Decimal(text).normalize():f}"
    return unicodedata.normalize("NFC", text.casefold())


def truth_of(text: str) -> bool | None:
    with suppress(ValueError):
        return verdict_of(text)
    return None


@dataclass(frozen=True)
class Categories:
    """`codes` has each row's index into `values`, which are sorted, or BLANK."""

    column: str
    values: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, column: str, cells: Sequence[str]) -> "Categories":
        reader = CategoryReader(column)
        for cell in cells:
            reader.add(cell)
        return reader.done()

    def __getitem__(self, rows: np.ndarray) -> "Categories":
        """Without the values that these rows lack."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        blank = int(BLANK in used)
        return Categories(self.column, [self.values[code] for code in used[blank:]], codes - blank)

    def index(self, value: str, flag: str) -> int:
        if category_key(value.strip()) not in (keys := list(map(category_key, self.values))):
            raise BiasfixError(f"{flag} {value}: {self.column} has no such value (it has {quoted(self.values)})")
        return keys.index(category_key(value.strip()))


class CategoryReader:
    """Several columns give their intersection."""

    def __init__(self, *columns: str) -> None:
        self.column, self._columns = " & ".join(columns), columns
        self._codes, self._seen = array("i"), {"": BLANK}
        self._keys: dict[str, int] = {}
        self._values: list[str] = []

    def take(self, row: Row) -> None:
        cells = [cell_of(row, column) for column in self._columns]
        self.add(" & ".join(cells) if all(cells) else "")

    def add(self, text: str) -> None:
        if text not in self._seen:
            self._seen[text] = self._keys.setdefault(category_key(text), len(self._values))
            if self._seen[text] == len(self._values):
                self._values.append(escape_surrogates(text))
        self._codes.append(self._seen[text])

    def done(self) -> Categories:
        order = sorted(self._keys.items())
        codes = np.full(len(order) + 1, BLANK, np.int32)
        codes[[code for _, code in order]] = range(len(order))
        return Categories(self.column, [self._values[code] for _, code in order], codes[np.asarray(self._codes, int)])


class Lines:
    """Where each row is, for messages."""

    def __init__(self, table: Table) -> None:
        self._source, self._numbers = table.source, array("q")

    def take(self, row: Row) -> None:
        self._numbers.append(row.number)

    def __getitem__(self, index: int) -> str:
        return place(self._source, self._numbers[index])


class Reader(Protocol):
    def take(self, row: Row) -> None: ...


def fill(table: Table, *readers: Reader | None) -> None:
    takers = [reader.take for reader in readers if reader is not None]
    for row in table.rows():
        for take in takers:
            take(row)
