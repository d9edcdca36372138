"""What a sheet has besides its values: hidden rows and columns, widths, and things that no output keeps."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

_BLOCK = 1 << 16
_NOT_KEPT = {  # by the name of the XML element
    b"f": "formulas (their results are kept)",
    b"mergeCell": "merging of cells",
    b"autoFilter": "filter",
    b"conditionalFormatting": "conditional formats",
    b"dataValidation": "validation rules",
    b"drawing": "pictures and charts",
    b"sheetProtection": "protection",
}
_TAG = re.compile(rb"<(?:\w+:)?(row|col|%s)(?=[\s/>])([^<>]*)" % b"|".join(_NOT_KEPT))
_ATTRIBUTE = re.compile(rb"""\s(r|min|max|ht|width|hidden)\s*=\s*["']([^"']*)""")


class Columns(NamedTuple):
    """Neighbouring columns that look alike, counted from 1."""

    first: int
    last: int
    width: float | None
    hidden: bool


@dataclass
class SheetLayout:
    positions: dict[str, int]  # of each field's column, from 1
    is_hidden: bool
    columns: list[Columns] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    not_kept: set[str] = field(default_factory=set)

    def column(self, position: int) -> Columns | None:
        """None if the column has the default look."""
        index = bisect_right(self.columns, position, key=lambda columns: columns.first)
        return self.columns[index - 1] if index and position <= self.columns[index - 1].last else None

    @property
    def hides_cells(self) -> bool:
        return bool(self.hidden_rows) or any(columns.hidden for columns in self.columns)


def sheet_layout(sheet: Any, names: list[str]) -> SheetLayout:
    """openpyxl leaves all this out when it streams. A search of the XML costs far less than parsing it again."""
    layout = SheetLayout({name: position for position, name in enumerate(names, 1)}, sheet.sheet_state != "visible")
    book = sheet.parent
    number = 0
    with book._archive.open(sheet._worksheet_path) as content:
        for tag, rest in _tags(content):
            if tag in _NOT_KEPT:
                layout.not_kept.add(_NOT_KEPT[tag])
                continue
            values = dict(_ATTRIBUTE.findall(rest))
            size = float(text) if (text := values.get(b"width") or values.get(b"ht")) else None
            hidden = values.get(b"hidden") in (b"1", b"true") or size == 0
            if tag == b"col":
                layout.columns.append(Columns(int(values[b"min"]), int(values[b"max"]), size, hidden))
                continue
            number = int(float(values.get(b"r", number + 1)))
            if hidden:
                layout.hidden_rows.add(number)
    layout.columns.sort(key=lambda columns: columns.first)
    if len(book.sheetnames) > 1:
        layout.not_kept.add("other sheets")
    if len(book._fonts) > 1 or len(book._fills) > 2 or len(book._borders) > 1:  # more than every workbook has
        layout.not_kept.add("fonts, colours and borders")
    return layout


def _tags(content: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The name and the attributes of each element that matters."""
    unfinished = b""
    while block := content.read(_BLOCK):
        whole, start, rest = (unfinished + block).rpartition(b"<")
        unfinished = start + rest[:_BLOCK]  # what follows a tag may be a long text
        yield from _TAG.findall(whole)
