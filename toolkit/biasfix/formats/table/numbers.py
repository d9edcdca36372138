"""Numbers as people write them in tables: with a decimal comma, grouped digits or a percent sign."""

import math
import re
from array import array
from collections.abc import Sequence

import numpy as np

from biasfix.core.errors import InputError
from biasfix.formats.read.rows import Row
from biasfix.formats.table.columns import BLANK, CategoryReader, cell_of

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")  # 2,5 or 1,2e-3
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. \xa0])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")  # 1,200.5 or 1 200
_MARKS = str.maketrans("．％－−\u202f", ".%--\xa0")  # float() reads full-width digits, but not these
_ID_HEADING = re.compile(r"|x|\.+1|unnamed.*|index|row.?(?:names?|number)?|id|.*[ _.]id", re.IGNORECASE)
_LARGEST = float(np.finfo(np.float32).max)  # a random forest takes nothing larger
_FEW_VALUES = 20  # a column with no more distinct values than this may hold categories


def parse_number(text: str, grouping: str = "") -> float | None:
    """Read one cell, or return None if it is not a number. `grouping` lists the marks that may separate thousands.

    Any other comma is a decimal mark. So "1,200" is 1200 if `grouping` has a comma, and otherwise 1.2.
    """
    text = (text if text.isascii() else text.translate(_MARKS)).removesuffix("%").rstrip()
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
    """Collects a column of numbers, in which a missing value is NaN.

    The comma in 1,200 is a decimal mark in a file separated by semicolons, and groups thousands in one separated by
    commas. In any other file, the column's other cells must show which it is.
    """

    def __init__(self, column: str) -> None:
        self.column = column
        self.has_percent_signs = False
        self._numbers = array("d")
        self._words = CategoryReader(column)
        self._first: dict[str, str] = {}  # for each kind of cell, a description of the first one

    @property
    def has_decimal_comma(self) -> bool:
        return "decimal comma" in self._first

    def add_row(self, row: Row) -> None:
        text = cell_of(row, self.column)
        number = parse_number(text) if text else math.nan
        kind = "decimal point" if "." in text else "integer"
        if "," in text:
            grouped = parse_number(text, grouping=",")
            if grouped != number and (number is None or row.source.delimiter == ","):
                kind, number = "decimal point", grouped  # grouping with commas implies a decimal point
            else:
                kind = "decimal comma" if grouped == number or row.source.delimiter == ";" else "ambiguous"
        if number is None and (number := parse_number(text, grouping=". \xa0")) is not None:  # 1.200,5 or 1 200
            kind = "decimal comma" if "," in text or text.count(".") > 1 else kind
        if number is None or abs(number) > _LARGEST:
            kind, number = "word", math.nan
        if kind not in self._first:
            self._first[kind] = f"{row.place}: {self.column} is {text[:40]!r}"
        self.has_percent_signs |= text.endswith(("%", "％"))
        self._numbers.append(number)
        self._words.add(text[:200] if kind == "word" else "")

    def numbers(self) -> np.ndarray:
        """The column, which must have only numbers and one kind of decimal mark."""
        if word := self._first.get("word"):
            raise InputError(f"{word}, which is not a usable number", "fix it, or leave the cell blank")
        if self.has_decimal_comma:
            unclear = self._first["decimal comma"] if "decimal point" in self._first else None
        else:
            unclear = self._first.get("ambiguous")
        if unclear:
            raise InputError(f"{unclear}, and its comma could be a decimal mark or not", "write numbers as in 1200.5")
        return np.asarray(self._numbers)

    def predictor(self) -> np.ndarray | None:
        """The column for a random forest, with words numbered alphabetically. None for free text and ids."""
        if "word" not in self._first:
            return None if self._is_id(numbers := self.numbers()) else numbers
        numbers, words = np.asarray(self._numbers), self._words.categories()
        is_number, is_word = ~np.isnan(numbers), words.codes != BLANK
        distinct = np.unique(numbers[is_number])
        if is_number.sum() > is_word.sum() and len(distinct) > _FEW_VALUES:
            raise InputError(f"{self._first['word']}, among numbers", "fix it, or leave the column out with --ignore")
        if len(words.values) > max(_FEW_VALUES, is_word.sum() / 2):
            return None
        return np.select([is_word, is_number], [len(distinct) + words.codes, distinct.searchsorted(numbers)], np.nan)

    def _is_id(self, numbers: np.ndarray) -> bool:
        """Ids and row numbers are distinct integers that have a typical heading, or that only increase."""
        if not (numbers % 1 == 0).all() or len(np.unique(numbers)) < len(numbers):
            return False
        return bool(_ID_HEADING.fullmatch(self.column.strip()) or (len(numbers) > 8 and (np.diff(numbers) > 0).all()))
