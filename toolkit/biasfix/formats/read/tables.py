"""Finding the header of a sheet or a CSV file. A title may lie above it."""

import re
from collections.abc import Sequence

from biasfix.formats.read.fields import DEFAULT_FIELDS, find_field
from biasfix.formats.read.rows import Source

HEADER_WITHIN = 30  # rows
# A cell that looks like data: a number or a date, a long text, or a sentence.
_VALUE = re.compile(r"[-\d.,:/ T]+|.{40,}|.*[.!。！，].*", re.DOTALL)


def has_column(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    """A path such as post.body may lead into a column that holds JSON."""
    roots = (root for path in wanted if (root := re.split(r"[.\[]", path)[0]))
    return find_field(cells, [*wanted, *roots]) is not None


def is_header(cells: Sequence[str], above: Sequence[Sequence[str]], wanted: Sequence[str]) -> bool:
    """Below an equally wide row, "text" is probably a value, as in a column of message types, and not a heading."""
    if not has_column(cells, wanted):
        return False
    filled = [cell for cell in cells if cell.strip()]
    if wanted != DEFAULT_FIELDS or not (len(filled) > 2 or any(map(_VALUE.fullmatch, filled))):
        return True
    # A cell that starts with a space does not count: it is part of a title that has commas.
    return not any(sum(bool(cell) and cell[0] != " " for cell in row) >= len(filled) for row in above)


def surplus_field(source: Source) -> str:
    """The field for a row's cells that lie beyond the header."""
    name = "surplus_cells"
    while name in source.header:
        name += "_"
    return name


def set_header(source: Source, headings: Sequence[str], number: int = 0, titles: int = 0) -> None:
    """Record the header, which is row `number`. `titles` counts the rows above it that are not blank."""
    for heading in headings:
        name = heading
        while name in source.header:
            name += "_"
        source.header[name] = heading
    if repeated := [heading for name, heading in source.header.items() if heading and name != heading]:
        source.note(f"several columns are headed {repeated[0]!r}; --field {repeated[0]}_ names the second")
    if titles:
        source.note(f"the header is row {number}; the {titles} above it with a title or notes are left out")
