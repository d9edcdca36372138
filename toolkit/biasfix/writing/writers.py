"""Rows with their records, as text, JSON or CSV."""

import csv
import io
from typing import Any, BinaryIO

import simplejson

from biasfix.errors import BiasfixError
from biasfix.reading.csv_rows import SURPLUS
from biasfix.reading.rows import Format, Row, Source
from biasfix.records import Record
from biasfix.writing.columns import Columns
from biasfix.writing.escapes import not_a_formula

_MOST_EARLY = 100


def as_json(value: Any) -> str:
    return simplejson.dumps(value, ensure_ascii=False, allow_nan=True)


class Writer:
    """Writes in the input's own encoding where the format is the same and is not JSON, and otherwise in UTF-8."""

    format = Format.JSONL

    def __init__(self, out: BinaryIO, source: Source, columns: Columns) -> None:
        self._out, self._columns, self._started = out, columns, False
        self._same = source.format is self.format and self.format in (Format.TEXT, Format.CSV)
        self._source = source if self._same else Source(source.name)
        self.encoding = self._source.encoding

    def write(self, row: Row, record: Record) -> None:
        raise NotImplementedError

    def close(self) -> None:
        if not self._started:
            self._emit("")

    def _emit(self, text: str) -> None:
        mark = "\ufeff" if self._source.bom and not self._started else ""
        self._out.write((mark + text).encode(self.encoding, "backslashreplace"))
        self._started = True


class JsonLines(Writer):
    def write(self, row: Row, record: Record) -> None:
        self._emit(as_json(self._columns.nested(row, record)) + "\n")


class JsonArray(Writer):
    format = Format.JSON

    def write(self, row: Row, record: Record) -> None:
        self._emit((",\n" if self._started else "[\n") + as_json(self._columns.nested(row, record)))

    def close(self) -> None:
        self._emit("\n]\n" if self._started else "[]\n")


class Lines(Writer):
    """The rewritten text alone."""

    format = Format.TEXT
    _open_line = False

    def write(self, row: Row, record: Record) -> None:
        text = record.rewrite.text if record.rewrite else record.text
        self._emit("\n" * self._open_line + (row.fields.get("raw", "") if text is None else text) + row.ending)
        self._open_line = not row.ending  # a file that ends without a newline must not run into the next


class Table(Writer):
    format = Format.CSV
    _names: list[str] | None = None

    def __init__(self, out: BinaryIO, source: Source, columns: Columns, delimiter: str | None = None) -> None:
        super().__init__(out, source, columns)
        self._delimiter = delimiter or self._source.delimiter
        self._early: list[tuple[Row, Record]] = []  # broken lines that came before any row with fields
        if self._same and source.header:
            self._head(columns.own(dict.fromkeys(source.header), source.name))

    def write(self, row: Row, record: Record) -> None:
        own = self._columns.own(row.fields, row.place)
        surplus = own.pop(SURPLUS, []) if row.source.format is Format.CSV else []
        if row.problem and row.source.format is Format.JSONL and list(own) == ["raw"]:
            surplus = [_cell(own.pop("raw"))]
            if self._names is None and len(self._early) < _MOST_EARLY:
                self._early.append((row, record))
                return
        names = self._head(own) if self._names is None else self._names
        if extra := [name for name in own if name not in names]:
            raise BiasfixError(f"{row.place}: the table has no column for field {extra[0]!r}; use --format jsonl")
        # Cells that were already a table's stay as they were; what is new to a table must not become a formula.
        cell = (lambda value: value or "") if row.source.format is Format.CSV else _cell
        self._line([*(cell(own.get(name)) for name in names), *map(_cell, self._columns.flat(record)), *surplus])

    def close(self) -> None:
        if self._early:
            self._head({})
        super().close()

    def _head(self, own: dict[str, Any]) -> list[str]:
        self._names = list(own)
        self._line([*(self._source.header.get(name, _cell(name)) for name in own), *self._columns.headings])
        while self._early:
            self.write(*self._early.pop(0))
        return self._names

    def _line(self, cells: list[str]) -> None:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells)
        self._emit(line.getvalue().removesuffix("\r\n") + self._source.newline)


def _cell(value: Any) -> str:
    return "" if value is None else not_a_formula(value) if isinstance(value, str) else as_json(value)


WRITERS = {writer.format: writer for writer in (Lines, JsonLines, JsonArray, Table)}
