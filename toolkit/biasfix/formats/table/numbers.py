"""Numbers as people write them in tables: with a decimal comma, grouped digits or a percent sign."""

import math
import re
from array import array
from collections.abc import Sequence

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import Row
from biasfix.formats.table.columns import BLANK, CategoryReader, cell_of

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")  # 2,5 or 1,2e-3
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. \xa0])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")  # 1,200.5 or 1 200
_ID = re.compile(r"|x|\.+1|unnamed.*|index|row.?(?:names?|number)?|id|.*[ _.]id", re.IGNORECASE)
_LARGEST = float(np.finfo(np.float32).max)  # that a forest takes


def parse_number(text: str, grouping: str = "") -> float | None:
    """Read one cell, or return None if it is not a number. `grouping` lists the marks that may separate thousands.

    Any other comma is a decimal mark. So "1,200" is 1200 if `grouping` has a comma, and otherwise 1.2.
    """
    text = text.removesuffix("%").rstrip()
    if grouping and (grouped := _GROUPED.fullmatch(text)) and grouped[1] in grouping:
        text = text.replace(grouped[1], "")
    if "," in text and _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return None


def grouping_of_counts(cells: Sequence[str], delimiter: str | None) -> str:
    """The `grouping` for cells that hold counts, where 1,000 is a thousand unless some cell has a decimal comma."""
    marks = ", \xa0." if delimiter == ";" else ", \xa0"
    if not any(re.fullmatch(r"0[.,]\d+|\d+[.,](?:\d\d?|\d{4,})", cell) for cell in cells):
        return marks
    has_decimal_comma = any(re.search(r",(?!\d{3}\b)|^0,", cell) for cell in cells)
    return marks.replace("," if has_decimal_comma else ".", "")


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
        number = parse_number(text) if text else math.nan
        kind = "point" if "." in text else "plain"
        if "," in text:
            grouped = parse_number(text, grouping=",")
            if grouped == number:
                kind = "comma"
            elif number is None or row.source.delimiter == ",":
                kind, number = "point", grouped
            else:
                kind = "comma" if row.source.delimiter == ";" else "either"
        if number is None or abs(number) > _LARGEST:
            kind, number = "word", math.nan
        if kind not in self._first:
            self._first[kind] = f"{row.place}: {self.column} is {text[:40]!r}"
        self._numbers.append(number)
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
