"""The rows that a command is given: files, standard input or --text."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from biasfix.errors import BiasfixError
from biasfix.reading.reader import STDIN, read
from biasfix.reading.rows import Format, Row, Source


@dataclass
class Given:
    files: list[Path] | None
    texts: list[str] | None
    field: str | None
    encoding: str | None
    input_format: Format | None

    def __post_init__(self) -> None:
        if self.files and self.texts:
            raise BiasfixError("give files or --text, not both")
        if not self.files and not self.texts and (sys.stdin is None or sys.stdin.isatty()):
            raise BiasfixError("no input; give a file, pipe text in, or use --text (- reads what you type)")
        for path in self.files or []:
            if path != STDIN and (path.is_dir() or not path.exists()):
                raise BiasfixError(f"{path}: no such file; give a file, or pass the text itself with --text")
        self.source = Source("--text")  # the first input, which the output takes after

    def rows(self) -> Iterator[Row]:
        for number, text in enumerate(self.texts or [], 1):
            yield Row(self.source, number, {"text": text}, text)
        for index, path in enumerate([] if self.texts else self.files or [STDIN]):
            source = Source("standard input" if path == STDIN else str(path))
            self.source = self.source if index else source
            yield from read(path, source, self.input_format, self.field, self.encoding)
