"""A table's cells as text, and its columns as categories."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from biasfix.core.errors import UsageError
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import Row
from biasfix.formats.table.table import quoted
from biasfix.formats.write.values import as_cell, escape_surrogates

BLANK = -1  # the code of a missing value
NA = "na"
_MISSING = frozenset(("", NA, "n/a", "#n/a", "<na>", "nan", "null"))
_FEW_ROWS = 5
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,20})(?:\.\d{1,20})?")


def is_blank(text: str) -> bool:
    """Whether this is how some program writes a missing value."""
    return text.strip().lower() in _MISSING


def cell_of(row: Row, name: str, *, keep_na: bool = False) -> str:
    """The cell's text. Every spelling of a missing value becomes the empty string. NA can also be a real value."""
    value = row.fields[name] if name in row.fields else (look_up(row.fields, [name]) or (name, None))[1]
    key = (text := as_cell(value).strip()).lower()
    return "" if key in _MISSING and not (keep_na and key == NA) else text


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

    @classmethod
    def intersection(cls, parts: Sequence["Categories"]) -> "Categories":
        """One category for each combination of values. A row that is blank in any part is blank."""
        joined = parts[0]
        for part in parts[1:]:
            size = len(part.values)
            blank = (joined.codes == BLANK) | (part.codes == BLANK)
            pairs = np.where(blank, BLANK, joined.codes.astype(np.int64) * size + part.codes)
            used, codes = np.unique(pairs, return_inverse=True)
            names = ["" if n == BLANK else f"{joined.values[n // size]} & {part.values[n % size]}" for n in used]
            joined = cls.of(f"{joined.column} & {part.column}", names)[codes]
        return joined

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes != BLANK], minlength=len(self.values))

    @property
    def rare(self) -> list[str]:
        """The values, such as typing errors, that have too few rows to stand beside two or more that have enough."""
        counts = self.counts
        is_rare = counts < min(_FEW_ROWS, counts.max(initial=0) / 3)
        return [self.values[code] for code in np.flatnonzero(is_rare)] if (~is_rare).sum() >= 2 else []

    @property
    def na_code(self) -> int | None:
        return next((code for code, value in enumerate(self.values) if value.lower() == NA), None)

    def without_na(self) -> "Categories":
        """The same rows, with NA as a missing value."""
        return replace(self, codes=np.where(self.codes == self.na_code, BLANK, self.codes))[np.arange(len(self.codes))]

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
    """Collects one column in four bytes a row. NA is kept as a value, since only the whole column tells what it is."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._codes = array("i")
        self._code_by_spelling = {"": BLANK}
        self._code_by_key: dict[str, int] = {}
        self._values: list[str] = []

    def add_row(self, row: Row) -> None:
        self.add(cell_of(row, self._column, keep_na=True))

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
        return Categories(self._column, values, new_codes[np.asarray(self._codes, int)])
