"""CSV with a header, as a stream of rows."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain

from biasfix.errors import BiasfixError
from biasfix.reading.fields import find_field, no_such_field
from biasfix.reading.rows import MAX_ROW, Row, Source, place
from biasfix.reading.stream import lines, too_long

SURPLUS = "surplus_cells"


def csv_rows(parts: Iterator[str], source: Source, wanted: Sequence[str]) -> Iterator[Row]:
    """`wanted` holds the names that the text column may have; the separator is the one that reveals it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    stream = lines(parts, source)
    first = next(stream, "")
    if not first:
        return
    source.newline = first[len(first.rstrip("\r\n")) :] or "\n"
    source.delimiter = max(
        ",;\t", key=lambda mark: (_has(next(csv.reader([first], delimiter=mark)), wanted), first.count(mark))
    )
    number, size = 1, 0

    def bounded() -> Iterator[str]:
        nonlocal size
        for line in chain([first], stream):
            if (size := size + len(line)) > MAX_ROW:
                raise too_long(f"{place(source, number)} has an unclosed quote, or")
            yield line

    reader = csv.reader(bounded(), delimiter=source.delimiter, strict=True)
    try:
        headings = next(reader)
        if not _has(headings, wanted):
            raise no_such_field(place(source, 1), wanted, headings)
        for heading in headings:
            name = heading
            while name in source.header:
                name += "_"
            source.header[name] = heading
        number, size = reader.line_num + 1, 0
        for cells in reader:
            row = Row(source, number, dict.fromkeys(source.header) | dict(zip(source.header, cells, strict=False)))
            if any(surplus := cells[len(headings) :]):
                row.fields[SURPLUS] = surplus
                row.problem = f"{len(cells)} cells under {len(headings)} headings; quote text that holds the separator"
            if source.delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                row.problem = "a quote mark joins several lines into one cell; quote such cells, or use JSON Lines"
            yield row
            number, size = reader.line_num + 1, 0
    except csv.Error as error:
        raise BiasfixError(f"{place(source, number)}: not valid CSV ({error}); mend the row's quotes") from error


def _has(headings: Sequence[str], wanted: Sequence[str]) -> bool:
    return find_field(headings, wanted) is not None
