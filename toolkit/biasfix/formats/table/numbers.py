"""A table's column as numbers."""

import math
import re
from array import array

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import Row
from biasfix.formats.table.columns import BLANK, CategoryReader, cell_of

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_ID = re.compile(r"|x|\.+1|unnamed.*|index|row.?(?:names?|number)?|id|.*[ _.]id", re.IGNORECASE)
_LARGEST = float(np.finfo(np.float32).max)  # that a forest takes


class NumberReader:
    """A missing value is NaN. In 1,200 the comma is a decimal mark between semicolons and a grouping one between
    commas; under other separators, the column's other cells must tell."""

    def __init__(self, column: str) -> None:
        self.column, self._numbers, self._words = column, array("d"), CategoryReader(column)
        self._first: dict[str, str] = {}  # the first cell of each kind, as a message about it

    @property
    def has_decimal_comma(self) -> bool:
        return "comma" in self._first

    def take(self, row: Row) -> None:
        text = cell_of(row, self.column)
        plain = text.removesuffix("%").rstrip()
        kind, separator = "point" if "." in plain else "plain", row.source.delimiter
        if "," in plain:
            grouped, decimal = _THOUSANDS.fullmatch(plain), _DECIMAL_COMMA.fullmatch(plain)
            if grouped and (separator == "," or not decimal):
                kind, plain = "point", plain.replace(",", "")
            elif decimal:
                kind, plain = "either" if grouped and separator != ";" else "comma", plain.replace(",", ".")
        try:
            number = float(plain) if text else math.nan
        except ValueError:
            number = math.inf
        kind = "word" if abs(number) > _LARGEST else kind
        if kind not in self._first:
            self._first[kind] = f"{row.place}: {self.column} is {text[:40]!r}"
        self._numbers.append(math.nan if kind == "word" else number)
        self._words.add(text[:200] if kind == "word" else "")

    def numbers(self) -> np.ndarray:
        first = self._first
        if "word" in first:
            raise BiasfixError(f"{first['word']}, which is not a usable number; mend it, or leave the cell blank")
        if doubt := (first.get("comma") if "point" in first else None) or (
            "comma" not in first and first.get("either")
        ):
            raise BiasfixError(f"{doubt}, and its comma could be a decimal mark or not; write the column as in 1200.5")
        return np.asarray(self._numbers)

    def predictor(self) -> np.ndarray | None:
        """Words stand as their places in the alphabet. None for a column of free text, ids or row numbers."""
        if "word" not in self._first:
            return None if self._numbers_rows(numbers := self.numbers()) else numbers
        numbers, words = np.asarray(self._numbers), self._words.done()
        known, worded = ~np.isnan(numbers), words.codes != BLANK
        distinct = np.unique(numbers[known])
        if known.sum() > worded.sum() and len(distinct) > 20:
            raise BiasfixError(f"{self._first['word']}, among numbers; mend it, or leave the column out with --ignore")
        if len(words.values) > max(20, worded.sum() / 2):
            return None
        return np.where(worded, len(distinct) + words.codes, np.where(known, distinct.searchsorted(numbers), np.nan))

    def _numbers_rows(self, numbers: np.ndarray) -> bool:
        if not (numbers % 1 == 0).all() or len(np.unique(numbers)) < len(numbers):
            return False
        return bool(_ID.fullmatch(self.column.strip()) or (len(numbers) > 8 and (np.diff(numbers) > 0).all()))
