"""The base of all writers, and the writers of JSON and plain text."""

from typing import BinaryIO

from biasfix.formats.read.rows import DELIMITED, Format, Row, Source
from biasfix.formats.write.added import Added, AddedFields
from biasfix.formats.write.values import as_cell, as_json


class Writer:
    """Writes in UTF-8, except that text to text and CSV or TSV to CSV or TSV keep the input's encoding."""

    format: Format

    def __init__(self, out: BinaryIO, source: Source, fields: AddedFields) -> None:
        self._out = out
        self._source = source
        self._fields = fields
        self._started = False
        formats = {source.format, self.format}
        keeps_style = formats == {Format.TEXT} or formats <= {*DELIMITED}
        style = source if keeps_style else Source(source.name)
        self.encoding = style.encoding
        self._bom = style.bom
        self._newline = style.newline

    def write(self, row: Row, added: Added, text: str | None) -> None:
        """Plain text output has only `text`. Every other format has the row's fields and `added`."""
        raise NotImplementedError

    def close(self) -> None:
        if not self._started:
            self._emit("")

    def abandon(self) -> None:
        """Called in place of `close` after an error. Leaves the rows so far readable, where that is quick."""
        if self._started:
            self.close()

    def _emit(self, text: str) -> None:
        mark = "\ufeff" if self._bom and not self._started else ""
        self._out.write((mark + text).encode(self.encoding, "backslashreplace"))
        self._started = True


class JsonLinesWriter(Writer):
    format = Format.JSONL

    def write(self, row: Row, added: Added, text: str | None) -> None:
        self._emit(self._as_json(row, added) + "\n")

    def _as_json(self, row: Row, added: Added) -> str:
        prefixed = {self._fields.prefix + group: values for group, values in added.items()}
        return as_json(self._fields.user_fields(row.fields, row.place, nested=True) | prefixed)


class JsonArrayWriter(JsonLinesWriter):
    format = Format.JSON

    def write(self, row: Row, added: Added, text: str | None) -> None:
        self._emit((",\n" if self._started else "[\n") + self._as_json(row, added))

    def close(self) -> None:
        self._emit("\n]\n" if self._started else "[]\n")


class TextWriter(Writer):
    format = Format.TEXT
    _missing_newline = ""

    def write(self, row: Row, added: Added, text: str | None) -> None:
        line = as_cell(row.fields.get("raw")) if text is None else text
        self._emit(self._missing_newline + line + row.ending)
        # An input that ends without a newline must not run into the next input.
        self._missing_newline = "" if row.ending else "\n"
