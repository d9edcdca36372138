"""An xlsx workbook, opened so that neither a huge cell nor a great many rows fill the memory."""

import re
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHARED_STRINGS

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_ROW
from biasfix.formats.read.rows import Source, place
from biasfix.formats.read.stream import too_long

_BLOCK = 1 << 16
_LARGEST_PART = 1 << 26  # bytes; styles and the like are read whole
_ROW = re.compile(rb'<(?:\w+:)?row\b(?: r="(\d+)")?')
_END = re.compile(rb"</(?:\w+:)?sheetData>")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


class Oversized(Exception):
    """A row needs a string that is past the limit."""


@dataclass(frozen=True)
class Survey:
    rows: int
    has_formulas: bool
    has_links: bool
    has_comments: bool


class _Strings:
    """The workbook's shared strings, on disk. It ends before the first one that is too long."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store, self._ends = store, array("Q", [0])
        self._size, self._open = 0, list[str]()
        self._whole = True

    def fill(self, part: IO[bytes]) -> None:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = lambda name, _: self._open.append(name.rpartition(" ")[2])
        parser.EndElementHandler, parser.CharacterDataHandler = self._end, self._text
        idle = 0
        while idle <= MAX_ROW and (block := part.read(_BLOCK)):
            before = len(self._ends)
            parser.Parse(block)
            idle = idle + len(block) if len(self._ends) == before else 0
        self._whole = idle <= MAX_ROW

    def _text(self, text: str) -> None:
        if self._open[-1] == "t" and "rPh" not in self._open:  # rPh is a reading aid
            self._size += self._store.write(text.encode())

    def _end(self, _: str) -> None:
        if self._open.pop() == "si":
            self._ends.append(self._size)

    def __getitem__(self, index: int) -> str:
        if index + 1 >= len(self._ends) and not self._whole:
            raise Oversized
        self._store.seek(self._ends[index])
        return self._store.read(self._ends[index + 1] - self._ends[index]).decode()


class _Reader(ExcelReader):
    def __init__(self, file: IO[bytes], store: IO[bytes], values: bool) -> None:
        super().__init__(file, read_only=True, data_only=values, keep_links=False)
        self._store = store

    def read_strings(self) -> None:
        self.shared_strings = _Strings(self._store)
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as content:
                self.shared_strings.fill(content)


@contextmanager
def workbook(file: IO[bytes], values: bool) -> Iterator[Any]:
    """With `values`, a formula's cell holds its last result, and otherwise the formula."""
    with ExitStack() as stack:
        reader = _Reader(file, stack.enter_context(tempfile.TemporaryFile()), values)
        stack.callback(reader.archive.close)
        reader.read()
        yield reader.wb


def survey(file: IO[bytes], source: Source) -> Survey:
    """Refuses a huge row without parsing it."""
    most, formulas, links = 1, False, False
    with ZipFile(file) as archive:
        if "[Content_Types].xml" not in archive.namelist() or "word/document.xml" in archive.namelist():
            raise InputError(f"{source.name}: a zip or a document, not a workbook; unpack it, or save it as text")
        for part in archive.infolist():
            name = part.filename.lower()
            if re.search(r"worksheets/[^/]+\.xml$", name):
                number, idle, limit = 0, 0, MAX_ROW
                with archive.open(part) as content:
                    while block := content.read(_BLOCK):
                        for start in (starts := _ROW.findall(block)):
                            number = int(start or number + 1)
                        formulas = formulas or bool(_FORMULA.search(block))
                        links = links or b"hyperlink" in block
                        limit = _LARGEST_PART if _END.search(block) else limit  # links and merged cells follow
                        if (idle := 0 if starts else idle + len(block)) > limit:
                            raise too_long(f"{place(source, number)}:")
                most = max(most, number)
            elif name.endswith((".xml", ".rels")) and "sharedstrings" not in name and part.file_size > _LARGEST_PART:
                raise InputError(f"{source.name}: its part {part.filename} is too large; save the sheet as CSV")
        comments = any(re.search(r"comments?\d*\.xml$", name.lower()) for name in archive.namelist())
    return Survey(most, formulas, links, comments)
