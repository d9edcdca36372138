"""A table's cells as text, and its columns as categories."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from biasfix.core.errors import UsageError
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import Row
from biasfix.formats.table.table import quoted
from biasfix.formats.write.values import as_cell, escape_surrogates

BLANK = -1  # the code of a missing value
_MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,20})(?:\.\d{1,20})?")


def cell_of(row: Row, name: str) -> str:
    """The cell's text. Every spelling of a missing value becomes the empty string."""
    value = row.fields[name] if name in row.fields else (look_up(row.fields, [name]) or (name, None))[1]
    return "" if (text := as_cell(value).strip()).lower() in _MISSING else text


def category_key(text: str) -> str:
    """A key that is equal for two spellings of one category, such as Female and female, or 1 and 1.0."""
    if _PLAIN_NUMBER.fullmatch(text):
        return f"{Decimal(text).normalize():f}"
    return unicodedata.normalize("NFC", text.casefold())


@dataclass(frozen=True)
class Categories:
    column: str
    values: list[str]  # sorted
    codes: np.ndarray  # each row's index into `values`, or BLANK

    @classmethod
    def of(cls, column: str, cells: Sequence[str]) -> "Categories":
        reader = CategoryReader(column)
        for cell in cells:
            reader.add(cell)
        return reader.categories()

    def __getitem__(self, rows: np.ndarray) -> "Categories":
        """Select rows, and drop the values that none of them has."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        values = [self.values[code] for code in used if code != BLANK]
        return Categories(self.column, values, codes - 1 if BLANK in used else codes)

    def index(self, value: str, option: str) -> int:
        keys = list(map(category_key, self.values))
        if (key := category_key(str(value).strip())) not in keys:
            raise UsageError(f"{option} {value}: {self.column} has no such value", f"it has {quoted(self.values)}")
        return keys.index(key)


class CategoryReader:
    """Collects one column, or the intersection of several, in four bytes a row."""

    def __init__(self, *columns: str) -> None:
        self._columns = columns
        self._codes = array("i")
        self._code_by_spelling = {"": BLANK}
        self._code_by_key: dict[str, int] = {}
        self._values: list[str] = []

    def add_row(self, row: Row) -> None:
        cells = [cell_of(row, column) for column in self._columns]
        self.add(" & ".join(cells) if all(cells) else "")

    def add(self, text: str) -> None:
        if text not in self._code_by_spelling:
            code = self._code_by_spelling[text] = self._code_by_key.setdefault(category_key(text), len(self._values))
            if code == len(self._values):
                self._values.append(escape_surrogates(text))
        self._codes.append(self._code_by_spelling[text])

    def categories(self) -> Categories:
        order = [code for _, code in sorted(self._code_by_key.items())]
        new_codes = np.full(len(order) + 1, BLANK, np.int32)  # the extra last item maps BLANK to itself
        new_codes[order] = range(len(order))
        values = [self._values[code] for code in order]
        return Categories(" & ".join(self._columns), values, new_codes[np.asarray(self._codes, int)])
