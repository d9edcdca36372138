"""The base of all writers, and the writers of JSON and plain text."""

from dataclasses import dataclass
from typing import BinaryIO

from biasfix.formats.read.rows import DELIMITED, Format, Row, Source
from biasfix.formats.write.added import Added, AddedFields
from biasfix.formats.write.values import as_cell, as_json


@dataclass
class Writer:
    """Writes in UTF-8, except that text to text and CSV or TSV to CSV or TSV keep the input's encoding.

    A terminal always gets UTF-8, which `destination` can search for control codes.
    """

    format: Format
    out: BinaryIO
    source: Source
    fields: AddedFields
    names: list[str]  # the user's columns, for a format whose header comes first; empty if not known ahead
    _started = False

    def __post_init__(self) -> None:
        formats = {self.source.format, self.format}
        keeps_style = (formats == {Format.TEXT} or formats <= {*DELIMITED}) and not self.out.isatty()
        self.style = self.source if keeps_style else Source(self.source.name)  # the encoding, BOM and newline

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
        mark = "\ufeff" if self.style.bom and not self._started else ""
        self.out.write((mark + text).encode(self.style.encoding, "backslashreplace"))
        self._started = True


class JsonLinesWriter(Writer):
    def write(self, row: Row, added: Added, text: str | None) -> None:
        self._emit(as_json(self.fields.nested(row, added)) + "\n")


class JsonArrayWriter(Writer):
    def write(self, row: Row, added: Added, text: str | None) -> None:
        self._emit((",\n" if self._started else "[\n") + as_json(self.fields.nested(row, added)))

    def close(self) -> None:
        self._emit("\n]\n" if self._started else "[]\n")


class TextWriter(Writer):
    _missing_newline = ""

    def write(self, row: Row, added: Added, text: str | None) -> None:
        line = as_cell(row.fields.get("raw")) if text is None else text
        self._emit(self._missing_newline + line + row.ending)
        # An input that ends without a newline must not run into the next input.
        self._missing_newline = "" if row.ending else "\n"
