"""The entry points for writing: `write_rows` for input rows with added fields, and `write_dicts` for new rows."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

from biasfix.core.errors import OutputError
from biasfix.core.files import StrPath
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import DELIMITED, TABLES, Format, Row, Source
from biasfix.formats.read.sheet_layout import SheetLayout
from biasfix.formats.write.added import Added, AddedFields
from biasfix.formats.write.destination import destination, reserved
from biasfix.formats.write.tables import CsvWriter
from biasfix.formats.write.targets import Target, file_target
from biasfix.formats.write.writers import JsonArrayWriter, JsonLinesWriter, TextWriter, Writer


def write_rows(inputs: Inputs, path: StrPath | None, fields: AddedFields, output_format: str | None) -> "Outputs":
    """Check the output at once, and return it unopened. None or "-" is standard output.

    with write_rows(inputs, path, AddedFields({"swap": {"text": str}}), None) as output:
        for row in inputs.rows():
            output.write(row, {"swap": {"text": swap(row.text)}})
    """
    target = file_target(path, output_format, inputs.paths, allows_text=fields.allows_text)
    return Outputs([target], inputs.sources, fields, inputs.field_names, inputs.paths)


def write_dicts(path: Path, dicts: Sequence[dict[str, Any]]) -> None:
    """Write rows that came from no input, in the format that the file's name shows. Each key becomes a column.

    The caller holds the file's lock.
    """
    target = file_target(path, None, [])
    source = Source(str(path), format=Format.JSONL)
    if target.format in DELIMITED:  # spelled as Python's csv module spells them
        dicts = [{name: "" if value is None else str(value) for name, value in fields.items()} for fields in dicts]
        needs_bom = not all(cell.isascii() for fields in dicts for cell in (*fields, *fields.values()))  # for Excel
        source = Source(str(path), format=Format.CSV, newline="\r\n", bom=needs_bom)
    names = list({name: None for fields in dicts for name in fields})
    with Outputs([target], [source], AddedFields(), lambda _: names, [], is_reserved=True) as output:
        for number, fields in enumerate(dicts, 1):
            output.write(Row(source, number, fields), {})


@dataclass
class Outputs:
    """Sends each row to its file. Use it in a `with` block. A file is finished as soon as its last row is written."""

    targets: list[Target]  # one for all the sources, or one for each
    sources: list[Source]
    fields: AddedFields
    column_names: Callable[[list[Source]], list[str] | None]  # of the user's columns, if they are known ahead
    inputs: list[Path]  # never overwritten
    is_reserved: bool = False  # whether the caller holds the output's lock; if not, each file is locked in its turn
    _index = -1  # of the target that is open
    _warned_of_links = False
    _last_layout = None

    def __enter__(self) -> Self:
        self._merged = len(self.targets) < len(self.sources)
        self._open_file = ExitStack()
        self._stdout = sys.stdout  # taken now, since a job may redirect it to keep other libraries' messages out
        if self.targets:
            self._reserve(self.targets[0])
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0]:
            self._open_file.__exit__(*error)
            return
        with self._open_file:
            while self._index + 1 < len(self.targets):  # inputs that had no rows still get their outputs
                self._open_next(self.sources[self._index + 1])

    def write(self, row: Row, added: Added, text: str | None = None) -> None:
        """Write the row's fields and `added`. Plain text output gets `text` in place of both."""
        self._writer_for(row).write(row, added, text)

    def encoding_problem(self, row: Row, new_text: str) -> str | None:
        """Why the row's output cannot hold `new_text`, or None if it can."""
        encoding = self._writer_for(row).style.encoding
        try:
            new_text.encode(encoding)
        except UnicodeEncodeError:
            return f"the rewrite cannot be written in {encoding}; use --format jsonl"
        return None

    def flush(self) -> None:
        if self._index >= 0:
            self._writer.out.flush()

    def _writer_for(self, row: Row) -> Writer:
        while self._index < 0 or not (self._merged or self.sources[self._index] is row.source):
            self._open_next(row.source if self._merged else self.sources[self._index + 1])
        drops_fields = self._writer.format is Format.TEXT and row.source.format is not Format.TEXT
        if drops_fields and not self.targets[self._index].format:
            raise OutputError(f"{row.place}: its fields would be lost among plain lines", "use --format jsonl")
        if row.links and not self._warned_of_links and self._writer.format is not Format.XLSX:
            self._warned_of_links = True
            row.source.note("its cells' hyperlinks are kept in xlsx output only")
        if (layout := row.source.layout) and layout is not self._last_layout:
            self._last_layout = layout
            self._note_layout(row.source, layout)
        return self._writer

    def _note_layout(self, source: Source, layout: SheetLayout) -> None:
        is_sheet = self._writer.format is Format.XLSX
        if layout.hides_cells:
            fate = "stay hidden in the output" if is_sheet else "are visible in every output but xlsx"
            source.note(f"its hidden rows and columns are read too, and {fate}")
        if layout.is_hidden:
            source.note(f"sheet {source.sheet!r} is hidden, but is visible in the output, which has no other")
        if is_sheet and layout.not_kept:
            source.note(f"the output leaves out its {'; '.join(sorted(layout.not_kept))}")

    def _reserve(self, target: Target) -> None:
        if target.path and not self.is_reserved:
            target.path.parent.mkdir(parents=True, exist_ok=True)
            self._open_file.enter_context(reserved(target.path, self.inputs))

    def _open_next(self, source: Source) -> None:
        self._index += 1
        target = self.targets[self._index]
        if self._index:
            self._open_file.close()
            self._reserve(target)
        with redirect_stdout(self._stdout):
            out = self._open_file.enter_context(destination(target.path, self.inputs))
        self._writer: Writer = self._new_writer(out, source, target)
        self._open_file.push(self._close_writer)

    def _close_writer(self, error: type[BaseException] | None, *_: Any) -> None:
        if error is None:
            self._writer.close()
            self.flush()
        elif self.targets[self._index].path:  # output to a pipe is left unfinished, so that its reader can tell
            with suppress(OSError):
                self._writer.abandon()

    def _new_writer(self, out: BinaryIO, source: Source, target: Target) -> Writer:
        input_format_fits = source.format is not Format.TEXT or self.fields.allows_text
        output_format = target.format or (source.format if input_format_fits else Format.JSONL)
        if self._merged and not source.encoding.startswith("utf"):  # that encoding might not hold the other inputs
            source = replace(source, encoding="utf-8", bom=source.format in TABLES)
        header_first = output_format in (*DELIMITED, Format.XLSX)
        names = self.column_names(self.sources if self._merged else [source]) if header_first else None
        return _writer_class(output_format)(output_format, out, source, self.fields, names or list(source.header))


def _writer_class(output_format: Format) -> type[Writer]:
    """The libraries for Parquet and xlsx are slow to import, so they are imported only when needed."""
    if output_format is Format.PARQUET:
        from biasfix.formats.write.parquet import ParquetWriter

        return ParquetWriter
    if output_format is Format.XLSX:
        from biasfix.formats.write.xlsx import XlsxWriter

        return XlsxWriter
    writers = {Format.TEXT: TextWriter, Format.JSON: JsonArrayWriter, Format.JSONL: JsonLinesWriter}
    return CsvWriter if output_format in DELIMITED else writers[output_format]
