"""The rows that a job reads: from files, folders, standard input or --text."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from biasfix.core.arguments import as_list, require_choice
from biasfix.core.errors import InputError, UsageError
from biasfix.core.files import StrPath
from biasfix.formats.read.batches import in_batches, with_pauses
from biasfix.formats.read.opening import STDIN, is_regular
from biasfix.formats.read.paths import InputFile, find_files, partition_of
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import HTML, MARKDOWN, SUFFIXES, TABLES, Format, Row, Source, suffix_of
from biasfix.formats.read.wrapped import WrappingCheck
from biasfix.formats.write.tables import aligned, is_broken_line
from biasfix.text.blocks import PARAGRAPH


@dataclass
class Inputs:
    """Files or texts, and the options that say how to read them. With neither, it reads standard input.

    An invalid option raises UsageError, and every fault in the input itself raises InputError.
    """

    files: Sequence[StrPath] | None = None
    texts: list[str] | None = None
    field: str | Sequence[str] | None = None
    encoding: str | None = None
    input_format: Format | str | None = None
    sheet: str | None = None
    separator: str | None = None
    paragraphs: bool | None = None

    def __post_init__(self) -> None:
        if self.files and self.texts:
            raise UsageError("two kinds of input", "pass files or --text, not both")
        if not self.files and not self.texts and sys.stdin and sys.stdin.isatty():
            raise UsageError("no input", "pass a file, pipe text in, or use --text (- reads what you type)")
        require_choice("--input-format", self.input_format, Format, optional=True)
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--separator {self.separator}: not valid", "pass one character, or the word tab")
        self.text_fields = [] if self.texts else list(dict.fromkeys(as_list(self.field or None)))
        self._pipe_checks: list[tuple[Source, WrappingCheck]] = []
        self.adds_partitions = True
        self.keeps_empty_records = True
        self.field_named_in: tuple[str, ...] = ()  # as in Source
        files, self._unread_files = find_files([] if self.texts else [Path(name) for name in self.files or [STDIN]])
        self.select(files)
        if STDIN in self.paths and sys.stdin is None:
            raise UsageError("no input: standard input is closed", "pass a file, or pipe text in")

    def select(self, input_files: list[InputFile]) -> None:
        """Read only these files."""
        self.input_files = input_files
        self.paths = [file.path for file in input_files]
        self.sources = [Source("--text")] if self.texts else list(map(self._source, self.paths))
        self.is_regular = all(map(is_regular, self.paths))  # whether the input can be read twice
        self._path_by_name = {source.name: path for source, path in zip(self.sources, self.paths, strict=False)}

    @property
    def unread(self) -> list[str]:
        """The files, sheets and columns that may hold texts, and were passed over so far."""
        return [*map(str, self._unread_files), *(part for source in self.sources for part in source.unread)]

    def read_by_line(self) -> None:
        self.paragraphs = False
        for source in self.sources:
            source.paragraphs = False

    def validate_files(self) -> None:
        """Read the first row of each later file, so that a bad file stops the job before any work is done."""
        for path in filter(is_regular, self.paths[1:]):
            next(self._read(path, self._source(path, quiet=True)), None)

    def check_wrapping(self, *, refuse: bool) -> None:
        """Check the plain files now, and have `batches` check a pipe as its lines arrive."""
        for path, source in zip(self.paths, self.sources, strict=False) if self.paragraphs is None else ():
            if (suffix := suffix_of(path)) in (*MARKDOWN, *HTML) or SUFFIXES.get(suffix, Format.TEXT) != Format.TEXT:
                continue
            if is_regular(path):
                WrappingCheck(source, refuse=refuse).read(self._readable_rows(path), are_last=True)
            else:
                self._pipe_checks.append((source, WrappingCheck(source, refuse=refuse)))

    def rows(self) -> Iterator[Row]:
        """Every row in order. Each row's `progress` covers all the files."""
        for number, text in enumerate(self.texts or [], 1):
            yield self._as_prose(Row(self.sources[0], number, {"text": text}, text))
        sizes = [0 if path == STDIN else path.stat().st_size for path in self.paths]
        total = sum(sizes)
        done = 0
        for path, source, size in zip(self.paths, self.sources, sizes, strict=False):
            for row in self._read(path, source):
                if total:
                    row.progress = (done + row.progress * size) / total
                yield self._as_prose(row)
            done += size

    def batches(self, rows: Iterator[Row], size: int) -> Iterator[list[Row]]:
        """Lists of up to `size` rows. Rows from a pipe are passed on without waiting for more."""
        for batch in in_batches(rows if self.is_regular else with_pauses(rows), size):
            for source, check in self._pipe_checks:
                check.read((row for row in batch if row.source is source), are_last=False)
            yield batch
        for _, check in self._pipe_checks:
            check.read([], are_last=True)

    def count(self) -> int:
        rows = (row for path in self.paths for row in self._read(path, self._source(path, quiet=True)))
        return len(self.texts or []) + sum(1 for _ in rows)

    def field_names(self, sources: list[Source]) -> list[str] | None:
        """Every field in these sources. None if they cannot be read twice, or if one header lists the fields."""
        if self.texts or not self.is_regular or (len(sources) == 1 and sources[0].header):
            return None
        names: dict[str, None] = {}
        with suppress(InputError):  # the job reports the fault later, after it has written the rows before it
            for path in (self._path_by_name[source.name] for source in sources):
                source = self._source(path, quiet=True)
                rows = self._read(path, source)
                for row in islice(rows, 1):
                    if not is_broken_line(row):
                        names |= aligned(dict.fromkeys(source.header or row.fields), names, source)
                if source.format not in (*TABLES, Format.TEXT):  # in JSON, any row can add fields
                    for row in rows:
                        if not is_broken_line(row):
                            names |= dict.fromkeys(row.fields)
        return list(names)

    def _readable_rows(self, path: Path) -> Iterator[Row]:
        with suppress(InputError):  # the job reports the fault later, after it has written the rows before it
            yield from self._read(path, self._source(path, quiet=True))

    def _as_prose(self, row: Row) -> Row:
        if self.paragraphs and not row.open_block:
            for part in row.parts:
                part.open_block = PARAGRAPH
        return row

    def _source(self, path: Path, quiet: bool = False) -> Source:
        name = "standard input" if path == STDIN else str(path)
        return Source(name, self.sheet, self.separator, quiet, self.paragraphs)

    def _read(self, path: Path, source: Source) -> Iterator[Row]:
        source.keeps_empty_records = self.keeps_empty_records
        source.field_named_in = self.field_named_in
        if self.adds_partitions:  # one file gets only those below the folder that the user named
            source.partition = partition_of(path if len(self.paths) > 1 else self.input_files[0].relative)
        form = Format(self.input_format) if self.input_format else None
        return read(path, source, form, self.text_fields, self.encoding)
