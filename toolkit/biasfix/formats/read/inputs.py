"""The rows that a command is given: files, folders, standard input or --text."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.batches import as_available, in_batches
from biasfix.formats.read.opening import STDIN, is_regular
from biasfix.formats.read.paths import Input, inputs_of
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import TABLES, Format, Row, Source
from biasfix.formats.write.tables import aligned, is_broken_line


@dataclass
class Inputs:
    files: list[Path] | None
    texts: list[str] | None
    field: str | None
    encoding: str | None
    input_format: Format | None
    sheet: str | None = None
    separator: str | None = None
    is_faulty: bool = False  # reading stopped at something that the user must mend

    def __post_init__(self) -> None:
        if self.files and self.texts:
            raise BiasfixError("give files or --text, not both")
        if not self.files and not self.texts and (sys.stdin is None or sys.stdin.isatty()):
            raise BiasfixError("no input; give a file, pipe text in, or use --text (- reads what you type)")
        self.separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise BiasfixError(f"--separator {self.separator}: give one character, or the word tab")
        self.keep([] if self.texts else inputs_of(self.files or [STDIN]))

    def keep(self, inputs: list[Input]) -> None:
        self.inputs, self.paths = inputs, [each.path for each in inputs]
        self.sources = [Source("--text")] if self.texts else list(map(self._source, self.paths))
        self.is_regular = all(map(is_regular, self.paths))
        self._paths = {source.name: path for source, path in zip(self.sources, self.paths, strict=False)}

    def validate_files(self) -> None:
        """Refuses at once a later file that would otherwise stop the run only when its turn came."""
        for path in filter(is_regular, self.paths[1:]):
            next(self._read(path, self._source(path, quiet=True)), None)

    def rows(self) -> Iterator[Row]:
        for number, text in enumerate(self.texts or [], 1):
            yield Row(self.sources[0], number, {"text": text}, text)
        sizes = [0 if path == STDIN else path.stat().st_size for path in self.paths]
        before, total = 0, sum(sizes)
        for path, source, size in zip(self.paths, self.sources, sizes, strict=False):
            try:
                for row in self._read(path, source):
                    row.share = (before + row.share * size) / total if total else row.share
                    yield row
            except BiasfixError:
                self.is_faulty = True
                raise
            before += size

    def windows(self, rows: Iterator[Row], most: int) -> Iterator[list[Row]]:
        return (in_batches if self.is_regular else as_available)(rows, most)

    def count(self) -> int:
        again = (self._read(path, self._source(path, quiet=True)) for path in self.paths)
        return len(self.texts or []) + sum(1 for rows in again for _ in rows)

    def names(self, sources: list[Source]) -> list[str] | None:
        """Every field that these inputs' rows have, where they can be read twice and no one header says it."""
        if self.texts or not self.is_regular or (len(sources) == 1 and sources[0].header):
            return None
        names: dict[str, None] = {}
        with suppress(BiasfixError):  # the run itself stops there, after the rows before it
            for path in (self._paths[source.name] for source in sources):
                rows = self._read(path, again := self._source(path, quiet=True))
                for row in islice(rows, 1):
                    names |= (
                        {} if is_broken_line(row) else aligned(dict.fromkeys(again.header or row.fields), names, again)
                    )
                for row in [] if again.format in (*TABLES, Format.TEXT) else rows:
                    names |= {} if is_broken_line(row) else dict.fromkeys(row.fields)
        return list(names)

    def _source(self, path: Path, quiet: bool = False) -> Source:
        return Source("standard input" if path == STDIN else str(path), self.sheet, self.separator, quiet)

    def _read(self, path: Path, source: Source) -> Iterator[Row]:
        return read(path, source, self.input_format, self.field, self.encoding)
