"""Opening an xlsx workbook so that neither a huge cell nor very many rows fill the memory."""

import re
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.xml.constants import SHARED_STRINGS

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_ROW
from biasfix.formats.read.rows import Source, place, too_long

MAX_LINKS = 65_530  # Excel's limit for a sheet
_BLOCK = 1 << 16
_LARGEST_PART = 1 << 26  # bytes; styles and the like are read whole
_ROW = re.compile(rb'<(?:\w+:)?row\b(?: r="(\d+)")?')
_END = re.compile(rb"</(?:\w+:)?sheetData>")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


class OversizedString(Exception):
    """A row uses a shared string that is over the size limit."""


@dataclass(frozen=True)
class WorkbookScan:
    rows: int
    has_formulas: bool
    has_links: bool
    has_comments: bool


class _SharedStrings:
    """The workbook's shared strings, kept on disk. Reading stops at the first one that is too long."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store = store
        self._ends = array("Q", [0])
        self._open_tags: list[str] = []
        self._is_complete = True

    def fill(self, part: IO[bytes]) -> None:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = lambda name, _: self._open_tags.append(name.rpartition(" ")[2])
        parser.EndElementHandler, parser.CharacterDataHandler = self._end, self._text
        unended = 0  # bytes since a string last ended
        while unended <= MAX_ROW and (block := part.read(_BLOCK)):
            before = len(self._ends)
            parser.Parse(block)
            unended = unended + len(block) if len(self._ends) == before else 0
        self._is_complete = unended <= MAX_ROW

    def _text(self, text: str) -> None:
        if self._open_tags[-1] == "t" and "rPh" not in self._open_tags:  # rPh holds a pronunciation
            self._store.write(text.encode())

    def _end(self, _: str) -> None:
        if self._open_tags.pop() == "si":
            self._ends.append(self._store.tell())

    def __getitem__(self, index: int) -> str:
        if index + 1 >= len(self._ends) and not self._is_complete:
            raise OversizedString
        self._store.seek(self._ends[index])
        return self._store.read(self._ends[index + 1] - self._ends[index]).decode()


class _Reader(ExcelReader):
    def __init__(self, file: IO[bytes], store: IO[bytes], values: bool) -> None:
        super().__init__(file, read_only=True, data_only=values, keep_links=False)
        self._store = store

    def read_strings(self) -> None:
        self.shared_strings = _SharedStrings(self._store)
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as content:
                self.shared_strings.fill(content)


@contextmanager
def open_workbook(file: IO[bytes], values: bool) -> Iterator[Any]:
    """With `values`, a formula's cell holds its last result, and otherwise the formula."""
    with tempfile.TemporaryFile() as store, (reader := _Reader(file, store, values)).archive:
        reader.read()
        if not reader.wb.worksheets or len(reader.wb.sheetnames) < len(reader.parser.sheets):  # openpyxl skips them
            raise ValueError("a sheet is missing")
        yield reader.wb


def scan_workbook(file: IO[bytes], source: Source) -> WorkbookScan:
    """Look through the raw XML. A huge row is refused here, before it is parsed."""
    rows = 1
    formulas = links = False
    with ZipFile(file) as archive:
        if "[Content_Types].xml" not in archive.namelist() or "word/document.xml" in archive.namelist():
            raise InputError(f"{source.name}: a zip or a document, not a workbook", "unpack it, or save it as text")
        for part in archive.infolist():
            name = part.filename.lower()
            if name.endswith("/workbook.xml") and _is_strict(archive.open(part)):
                hint = "save it as an Excel Workbook (.xlsx), or as CSV"
                raise InputError(f"{source.name}: a Strict Open XML workbook, which cannot be read", hint)
            if re.search(r"worksheets/[^/]+\.xml$", name):
                number = unended = 0
                limit = MAX_ROW
                with archive.open(part) as content:
                    while block := content.read(_BLOCK):
                        for start in (starts := _ROW.findall(block)):
                            number = int(start or number + 1)
                        formulas = formulas or bool(_FORMULA.search(block))
                        links = links or b"hyperlink" in block
                        limit = _LARGEST_PART if _END.search(block) else limit  # links and merged cells follow
                        if (unended := 0 if starts else unended + len(block)) > limit:
                            raise too_long(f"{place(source, number)}:")
                rows = max(rows, number)
            elif name.endswith((".xml", ".rels")) and "sharedstrings" not in name and part.file_size > _LARGEST_PART:
                raise InputError(f"{source.name}: its part {part.filename} is too large", "save the sheet as CSV")
        comments = any(re.search(r"comments?\d*\.xml$", name.lower()) for name in archive.namelist())
    return WorkbookScan(rows, formulas, links, comments)


def _is_strict(part: IO[bytes]) -> bool:
    with part:
        return b"purl.oclc.org/ooxml/spreadsheetml" in part.read(_BLOCK)


def sheet_links(sheet: Any) -> dict[tuple[int, int], str]:
    """The external links, which openpyxl leaves out when it streams, by their first cell's row and column from 1."""
    archive, path = sheet.parent._archive, sheet._worksheet_path
    if get_rels_path(path) not in archive.namelist():
        return {}
    targets = {relation.Id: relation.Target for relation in get_dependents(archive, get_rels_path(path))}
    links: dict[tuple[int, int], str] = {}

    def start(name: str, attributes: dict[str, str]) -> None:
        if name.endswith(" hyperlink") and len(links) < MAX_LINKS:
            named = {key.rpartition(" ")[2]: value for key, value in attributes.items()}
            if target := targets.get(named.get("id")):
                column, row, *_ = range_boundaries(named["ref"])
                links[row or 1, column or 1] = target + (f"#{named['location']}" if named.get("location") else "")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = start
    with archive.open(path) as content:
        parser.ParseFile(content)
    return links
