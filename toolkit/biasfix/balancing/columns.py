"""A table's columns, as categories and as numbers."""

import math
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from biasfix.balancing.table import Table, shown
from biasfix.errors import BiasfixError
from biasfix.reading.cells import verdict_of
from biasfix.reading.fields import look_up
from biasfix.reading.rows import Row, place
from biasfix.writing.values import as_cell, whole

BLANK = -1
_MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,20})(?:\.\d{1,20})?")
_LARGEST = float(np.finfo(np.float32).max)  # that a forest takes


def cell_of(row: Row, name: str) -> str:
    """Empty where the value is missing, however that is spelled."""
    value = row.fields[name] if name in row.fields else (look_up(row.fields, [name]) or (name, None))[1]
    return "" if (text := as_cell(value).strip()).lower() in _MISSING else text


def number_of(text: str, row: Row) -> float | None:
    """A comma is a decimal mark where it does not separate the cells."""
    with suppress(ValueError):
        comma = row.source.delimiter != "," and _DECIMAL_COMMA.fullmatch(text)
        return float(text.replace(",", ".") if comma else text)
    return None


def key_of(text: str) -> str:
    """What two spellings of one category share: Female and female, 1 and 1.0."""
    return f"{Decimal(text).normalize():f}" if _PLAIN_NUMBER.fullmatch(text) else text.casefold()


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
        if key_of(value.strip()) not in (keys := list(map(key_of, self.values))):
            raise BiasfixError(f"{flag} {value}: {self.column} has no such value (it has {shown(self.values)})")
        return keys.index(key_of(value.strip()))


class CategoryReader:
    def __init__(self, column: str, exact: bool = False) -> None:
        self.column, self._exact = column, exact
        self._codes, self._seen = array("i"), {"": BLANK}
        self._keys: dict[str, int] = {}
        self._values: list[str] = []

    def take(self, row: Row) -> None:
        self.add(cell_of(row, self.column))

    def add(self, text: str) -> None:
        if text not in self._seen:
            self._seen[text] = self._keys.setdefault(text if self._exact else key_of(text), len(self._values))
            if self._seen[text] == len(self._values):
                self._values.append(whole(text))
        self._codes.append(self._seen[text])

    def done(self) -> Categories:
        order = sorted(self._keys.items())
        codes = np.full(len(order) + 1, BLANK, np.int32)
        codes[[code for _, code in order]] = range(len(order))
        return Categories(self.column, [self._values[code] for _, code in order], codes[np.asarray(self._codes, int)])


class NumberReader:
    """A column of numbers, or of words that stand as their places in the alphabet. A missing value is NaN."""

    def __init__(self, column: str) -> None:
        self.column, self._numbers, self._words = column, array("d"), CategoryReader(column)
        self.first_word: str | None = None  # as a message about it

    def take(self, row: Row) -> None:
        text = cell_of(row, self.column)
        number = number_of(text, row) if text else math.nan
        if number is not None and abs(number) > _LARGEST:
            number = None
        if number is None and self.first_word is None:
            self.first_word = f"{row.place}: {self.column} is {text[:40]!r}, which is not a usable number"
        self._numbers.append(math.nan if number is None else number)
        self._words.add(text[:200] if number is None else "")

    def numbers(self) -> np.ndarray:
        if self.first_word:
            raise BiasfixError(f"{self.first_word}; mend it, or leave the cell blank")
        return np.asarray(self._numbers)

    def predictor(self) -> np.ndarray | None:
        """None for a column that only names the rows: free text, ids or a counter."""
        numbers, words = np.asarray(self._numbers), self._words.done()
        if not self.first_word:
            return None if len(numbers) > 2 and (np.diff(numbers) == 1).all() else numbers
        known, worded = ~np.isnan(numbers), words.codes != BLANK
        distinct = np.unique(numbers[known])
        if known.sum() > worded.sum() and len(distinct) > 20:
            raise BiasfixError(f"{self.first_word}; mend it, or leave the column out with --ignore")
        if len(words.values) > max(20, worded.sum() / 2):
            return None
        return np.where(worded, len(distinct) + words.codes, np.where(known, distinct.searchsorted(numbers), np.nan))


class Lines:
    """Where each row is, for messages."""

    def __init__(self, table: Table) -> None:
        self._source, self._numbers = table.source, array("q")

    def take(self, row: Row) -> None:
        self._numbers.append(row.number)

    def __getitem__(self, index: int) -> str:
        return place(self._source, self._numbers[index])


def fill(table: Table, *readers: CategoryReader | NumberReader | Lines | None) -> None:
    takers = [reader.take for reader in readers if reader is not None]
    for row in table.rows():
        for take in takers:
            take(row)
