"""Rows with their records, as text or JSON."""

from typing import BinaryIO

from biasfix.core.records import Record
from biasfix.formats.read.rows import DELIMITED, Format, Row, Source
from biasfix.formats.write.columns import Columns
from biasfix.formats.write.values import as_cell, as_json


class Writer:
    """Writes in the input's own encoding where the format is the same and is not JSON, and otherwise in UTF-8."""

    format = Format.JSONL

    def __init__(self, out: BinaryIO, source: Source, columns: Columns) -> None:
        self._out, self._columns, self._started = out, columns, False
        self._same = {source.format, self.format} in ({Format.TEXT}, {*DELIMITED}, {Format.CSV}, {Format.TSV})
        self._source = source if self._same else Source(source.name)
        self.encoding = self._source.encoding

    def write(self, row: Row, record: Record) -> None:
        raise NotImplementedError

    def close(self) -> None:
        if not self._started:
            self._emit("")

    def abandon(self) -> None:
        """Leave the rows so far readable, where that is quick."""
        if self._started:
            self.close()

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
        self._emit("\n" * self._open_line + (as_cell(row.fields.get("raw")) if text is None else text) + row.ending)
        self._open_line = not row.ending  # a file that ends without a newline must not run into the next
