"""Rows with their records under one header, and the table as CSV."""

import csv
import io
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, BinaryIO

from simplejson import RawJSON

from biasfix.core.errors import BiasfixError
from biasfix.core.records import Record
from biasfix.formats.read.fields import find_field
from biasfix.formats.read.rows import DELIMITED, TABLES, Format, Row, Source
from biasfix.formats.read.tables import surplus_field
from biasfix.formats.write.columns import Columns
from biasfix.formats.write.escapes import not_a_formula
from biasfix.formats.write.values import as_cell
from biasfix.formats.write.writers import Writer

_MOST_EARLY = 100


def is_broken_line(row: Row) -> bool:
    return bool(row.problem) and row.source.format is Format.JSONL and list(row.fields) == ["raw"]


def aligned(own: dict[str, Any], names: Iterable[str], source: Source) -> dict[str, Any]:
    """A later table's fields, under the names that an earlier one gave them in another letter case."""
    if source.format not in TABLES or not (free := [name for name in names if name not in own]):
        return own
    renamed = {}
    for name, value in own.items():
        match = None if name in names else find_field(free, [name.strip()])
        renamed[name if match is None or match in renamed else match] = value
    return renamed


class Table(Writer):
    """`names` are the user's columns. Where they are not known ahead, they are those of the first row."""

    def __init__(self, out: BinaryIO, source: Source, columns: Columns, names: list[str] | None) -> None:
        super().__init__(out, source, columns)
        self._header, self._known = source.header, names or list(source.header)
        self._first, self._names = source, list[str]()
        self._headed = False
        self._early: list[tuple[Row, Record]] = []  # broken lines that came before any row with fields

    def write(self, row: Row, record: Record) -> None:
        own = self._columns.own(row.fields, row.place)
        surplus = own.pop(surplus_field(row.source), []) if row.source.format in (*DELIMITED, Format.XLSX) else []
        if is_broken_line(row):
            surplus = [own.pop("raw")]
            if not (self._headed or self._known) and len(self._early) < _MOST_EARLY:
                self._early.append((row, record))
                return
        if not self._headed:
            self._head(own)
        own = aligned(own, self._names, row.source)
        if extra := [name for name in own if name not in self._names]:
            raise BiasfixError(f"{row.place}: the table has no column for field {extra[0]!r}; use --format jsonl")
        self._line(row, [own.get(name) for name in self._names], self._columns.flat(row, record), surplus)

    def close(self) -> None:
        if not self._headed and (self._early or self._known):
            self._head({})
        self._finish()

    def _head(self, own: dict[str, Any]) -> None:
        self._names, self._headed = list(self._columns.own(dict.fromkeys(self._known), self._first.name) or own), True
        self._line(None, [self._header.get(name, name) for name in self._names], self._columns.headings, [])
        while self._early:
            self.write(*self._early.pop(0))

    def _line(self, row: Row | None, own: list[Any], added: list[Any], surplus: list[Any]) -> None:
        """The header has no `row`."""
        raise NotImplementedError

    def _finish(self) -> None:
        super().close()


class Csv(Table):
    format = Format.CSV

    def __init__(self, out: BinaryIO, source: Source, columns: Columns, names: list[str] | None) -> None:
        super().__init__(out, source, columns, names)
        usual = "\t" if self.format is Format.TSV else ","
        self._delimiter = source.delimiter if source.format is self.format else usual
        self._source.bom |= source.format is Format.XLSX  # without it, Excel misreads UTF-8
        self._warned = False

    def _line(self, row: Row | None, own: list[Any], added: list[Any], surplus: list[Any]) -> None:
        # The cells of a CSV file stay as they were; what is new to one must not become a formula.
        cell = as_cell if (row.source if row else self._first).format in DELIMITED else _guarded
        if row and cell is as_cell and not self._warned and any(str(value).startswith("=") for value in own):
            self._warned = True
            row.source.note(f"line {row.number} has a cell that reads as a formula, and is kept; -o NAME.xlsx is safe")
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(
            [*map(cell, own), *map(_guarded, added), *map(cell, surplus)]
        )
        self._emit(line.getvalue().removesuffix("\r\n") + self._source.newline)


class Tsv(Csv):
    format = Format.TSV


def _guarded(value: Any) -> str:
    return as_cell(value) if isinstance(value, int | float | Decimal | RawJSON) else not_a_formula(as_cell(value))
