"""The base of the writers that have one header, and the writers of CSV and TSV."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from biasfix.core.errors import OutputError
from biasfix.formats.read.fields import find_field, surplus_field
from biasfix.formats.read.rows import DELIMITED, TABLES, Format, Row, Source
from biasfix.formats.write.added import Added
from biasfix.formats.write.escapes import not_a_formula
from biasfix.formats.write.values import as_cell
from biasfix.formats.write.writers import Writer

_MAX_WAITING = 100  # broken lines that may wait for the header


def is_broken_line(row: Row) -> bool:
    return bool(row.problem) and row.source.format in (Format.JSONL, Format.JSON) and list(row.fields) == ["raw"]


def aligned(fields: dict[str, Any], names: Iterable[str], source: Source) -> dict[str, Any]:
    """Rename a later table's fields to the `names` of an earlier table, where they differ only in letter case."""
    if source.format not in TABLES or not (unmatched := [name for name in names if name not in fields]):
        return fields
    renamed = {}
    for name, value in fields.items():
        match = None if name in names else find_field(unmatched, [name.strip()])
        renamed[name if match is None or match in renamed else match] = value
    return renamed


class TableWriter(Writer):
    """If the columns are not known ahead, the first row's fields become the columns."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._has_header = False
        self._waiting: list[tuple[Row, Added]] = []  # broken lines that came before any row with fields

    def write(self, row: Row, added: Added, text: str | None = None) -> None:
        fields = self.fields.user_fields(row.fields, row.place)
        surplus = fields.pop(surplus_field(row.source), []) if row.source.format in (*DELIMITED, Format.XLSX) else []
        if is_broken_line(row):
            surplus = [fields.pop("raw")]
            if not (self._has_header or self.names) and len(self._waiting) < _MAX_WAITING:
                self._waiting.append((row, added))
                return
        if not self._has_header:
            self._write_header(fields)
        fields = aligned(fields, self._positions, row.source)
        if extra := [name for name in fields if name not in self._positions]:
            raise OutputError(f"{row.place}: the table has no column for field {extra[0]!r}", "use --format jsonl")
        self._write_line(row, [fields.get(name) for name in self.names], self.fields.cells(added), surplus)

    def close(self) -> None:
        if not self._has_header and (self._waiting or self.names):
            self._write_header({})
        super().close()

    def _write_header(self, first_row: dict[str, Any]) -> None:
        self.names = list(self.fields.user_fields(dict.fromkeys(self.names), self.source.name) or first_row)
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._has_header = True
        headings = [self.source.header.get(name, name) for name in self.names]
        self._write_line(None, headings, list(self.fields.columns), [])
        while self._waiting:
            self.write(*self._waiting.pop(0))

    def _write_line(self, row: Row | None, cells: list[Any], added: list[Any], surplus: list[Any]) -> None:
        """`row` is None for the header. `surplus` are the cells that lay beyond the input's header."""
        raise NotImplementedError


class CsvWriter(TableWriter):
    """Writes CSV and TSV."""

    _warned = False

    def __post_init__(self) -> None:
        super().__post_init__()
        usual_delimiter = "\t" if self.format is Format.TSV else ","
        self._delimiter = self.source.delimiter if self.source.format is self.format else usual_delimiter

    def _write_header(self, first_row: dict[str, Any]) -> None:
        # Excel misreads UTF-8 that has no byte order mark. Programs in a pipe do not expect one.
        if self.source.format not in DELIMITED and self.out.seekable():
            self.style.bom = True
            self.style.newline = "\r\n" if self.format is Format.CSV else "\n"
        self.style.bom |= self.source.format is Format.XLSX and not self.out.isatty()
        super()._write_header(first_row)

    def _write_line(self, row: Row | None, cells: list[Any], added: list[Any], surplus: list[Any]) -> None:
        texts = list(map(as_cell, [*cells, *added, *surplus]))
        guarded = list(map(not_a_formula, texts))
        if not self._warned and guarded != texts:
            self._warned = True
            note = "cells that a spreadsheet would run as formulas get a leading '; xlsx and JSON keep them as they are"
            (row.source if row else self.source).note(note)
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(guarded)
        self._emit(line.getvalue().removesuffix("\r\n") + self.style.newline)
