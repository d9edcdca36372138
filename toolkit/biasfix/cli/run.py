"""Driving rows from the input, through a pipeline, to the output."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import typer

from biasfix.cli.given import Given
from biasfix.cli.messages import row_progress, say
from biasfix.errors import BiasfixError
from biasfix.packs.pack import Pack
from biasfix.reading.ahead import as_available
from biasfix.reading.reader import STDIN
from biasfix.reading.rows import SUFFIXES, Format, Row, Source
from biasfix.records import Bias, Record, Rewrite
from biasfix.writing.columns import Columns
from biasfix.writing.destination import destination
from biasfix.writing.terminal import Terminal
from biasfix.writing.writers import WRITERS, Table, Writer

_ERRORS_SHOWN = 20
_NO_TEXT = "without text"
_BROKEN = "with line breaks"

Step = Callable[[list[str | None]], Iterator[Record]]


@dataclass
class Run(Given):
    output_format: Format | None
    output: Path | None
    prefix: str
    rewriting: bool = False
    candidates: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.output = None if self.output == STDIN else self.output
        self.output_format = self.output_format or (SUFFIXES.get(self.output.suffix.lower()) if self.output else None)
        if self.output_format is Format.TEXT and (self.candidates or not self.rewriting):
            raise BiasfixError("plain text has no place for verdicts or candidates; use --format jsonl, json or csv")
        self._for_people = self.output is None and self.output_format is None and sys.stdout.isatty()

    def __call__(self, step: Step, pack: Pack, window: int) -> None:
        counts: Counter[str] = Counter()
        writer: Writer | Terminal | None = None
        try:
            with destination(self.output, self.files or []) as out, row_progress(self._shows_progress) as advance:
                for rows in as_available(self.rows(), window):
                    writer = writer or self._writer(out, rows[0].source, pack)
                    records = step([None if row.problem else row.text for row in rows])
                    for row, record in zip(rows, records, strict=True):
                        record = self._settled(row, record, writer.encoding)
                        self._write(writer, row, record)
                        self._count(counts, row, record)
                    out.flush()
                    advance(len(rows))
                (writer or self._writer(out, self.source, pack)).close()
                out.flush()
        finally:
            self._sum_up(counts)
        if counts["error"]:
            raise typer.Exit(3)

    @property
    def _shows_progress(self) -> bool:
        # A bar would tear rows that go to the same terminal, and those show progress themselves.
        return sys.stderr.isatty() and (self.output is not None or not sys.stdout.isatty())

    def _writer(self, out: BinaryIO, source: Source, pack: Pack) -> Writer | Terminal:
        labels = pack.manifest.labels
        if self._for_people:
            return Terminal(sys.stdout, {code: label.description for code, label in labels.items()})
        as_read = self.rewriting and not (self.candidates and source.format is Format.TEXT)
        form = self.output_format or (source.format if as_read else Format.JSONL)
        columns = Columns(self.prefix, list(labels), self.rewriting, self.candidates, form is Format.CSV)
        suffix = self.output.suffix.lower() if self.output else ""
        if form is Format.CSV and (suffix == ".tsv" or (suffix == ".csv" and source.name.lower().endswith(".tsv"))):
            return Table(out, source, columns, "\t" if suffix == ".tsv" else ",")
        return WRITERS[form](out, source, columns)

    def _write(self, writer: Writer | Terminal, row: Row, record: Record) -> None:
        if (
            isinstance(writer, Writer)
            and writer.format is Format.TEXT is not row.source.format
            and not self.output_format
        ):
            raise BiasfixError(f"{row.place}: its fields would be lost among plain lines; use --format jsonl")
        writer.write(row, record)

    def _settled(self, row: Row, record: Record, encoding: str) -> Record:
        """The record, once the row's own problem and the output's encoding are taken into account."""
        if row.problem:
            rewrite = record.rewrite and replace(record.rewrite, text=row.text, reason=row.problem)
            return Record(text=row.text, bias=Bias(status="error", reason=row.problem), rewrite=rewrite)
        with suppress(UnicodeEncodeError):
            "".join(edit.new for edit in (record.rewrite.edits if record.rewrite else [])).encode(encoding)
            return record
        reason = f"the rewrite cannot be written in {encoding}; use --format jsonl"
        return replace(record, rewrite=Rewrite(status="failed", text=row.text, reason=reason))

    def _count(self, counts: Counter[str], row: Row, record: Record) -> None:
        counts.update(["rows", record.bias.status, record.rewrite.status if record.rewrite else ""])
        counts[_NO_TEXT] += row.text is None and not row.problem
        if self.output_format is Format.TEXT and "\n" in (row.text or ""):
            counts[_BROKEN] += 1
            if counts[_BROKEN] == 1:
                say(f"{row.place}: it has a line break, so lines will not match rows; --format jsonl keeps them apart")
        if record.bias.status == "error" and counts["error"] <= _ERRORS_SHOWN:
            say(f"{row.place}: {record.bias.reason}")

    def _sum_up(self, counts: Counter[str]) -> None:
        """Unfixed text must never pass for clean. A run with nothing left over says nothing."""
        left = [
            f"{counts[status]} {status}"
            for status in ("failed", "partial", "unsupported", "error", _NO_TEXT)
            if counts[status]
        ]
        if left and (self.rewriting or counts["error"] > _ERRORS_SHOWN):
            what = "not fully fixed" if self.rewriting else "not judged"
            say(f"of {counts['rows']} rows, {what}: {', '.join(left)}; --format jsonl gives the reasons")
