"""CSV and TSV with a header, as a stream of rows."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_ROW
from biasfix.formats.read.fields import MissingFieldError, no_such_field
from biasfix.formats.read.rows import Format, Row, Source, place
from biasfix.formats.read.stream import lines, too_long
from biasfix.formats.read.tables import HEADER_WITHIN, has_column, is_header, set_header, surplus_field

_SEPARATORS = ",;\t|"
_HEADER_LINES = 5  # a quoted heading may hold line breaks


def csv_rows(parts: Iterator[str], source: Source, wanted: Sequence[str]) -> Iterator[Row]:
    """`wanted` holds the names that the text column may have; the header and the separator are those that reveal it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    stream = lines(parts, source)
    found = _header(stream, source, wanted)
    if found is None:
        return
    number, padded, rest = found
    width, taken, size = len(source.header), list[str](), 0

    def bounded() -> Iterator[str]:
        nonlocal size
        for line in chain(rest, stream):
            if (size := size + len(line)) > MAX_ROW:
                raise too_long(f"{place(source, number)} has an unclosed quote, or")
            taken.append(line)
            yield line

    reader = csv.reader(bounded(), delimiter=source.delimiter, strict=True, skipinitialspace=padded)
    while True:
        try:
            records = [next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            # Many programs quote nothing, so a text may open with a quote mark of its own.
            records = [line.rstrip("\r\n").split(source.delimiter) for line in taken]
            if any(len(cells) != width for cells in records) or (len(taken) > 1 and source.delimiter != "\t"):
                message = f"not valid CSV ({error}); mend the row's quotes"
                raise InputError(f"{place(source, number)}: {message}") from error
        for offset, cells in enumerate(records):
            if not _is_blank(cells, taken[offset], width):
                yield _row(source, number + offset, cells)
        number, size = number + len(taken), 0
        taken.clear()


def _is_blank(cells: list[str], line: str, width: int) -> bool:
    """Alone in its row, "" is an empty text. A fence is what a table copied from a chat ends in."""
    return not line.strip() or (width > 1 and "".join(cells).strip() in ("", "```"))


def _row(source: Source, number: int, cells: list[str]) -> Row:
    width = len(source.header)
    row = Row(source, number, dict.fromkeys(source.header) | dict(zip(source.header, cells, strict=False)))
    if any(surplus := cells[width:]):
        row.fields[surplus_field(source)] = surplus
        row.problem = f"{len(cells)} cells under {width} headings; quote text that holds the separator"
    if source.delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
        row.problem = "a quote mark joins several lines into one cell; quote such cells, or use JSON Lines"
    return row


def _header(stream: Iterator[str], source: Source, wanted: Sequence[str]) -> tuple[int, bool, list[str]] | None:
    """Notes the header. Gives the next line's number, whether spaces follow separators, and the lines read past it."""
    marks = source.separator or ("\t" * (source.format is Format.TSV) + _SEPARATORS)
    held: list[str] = []
    above: list[list[str]] = []
    for number in range(1, HEADER_WITHIN + 1):
        held = held or list(islice(stream, 1))
        if not held:
            break
        while "".join(held).count('"') % 2 and len(held) < _HEADER_LINES and (line := next(stream, "")):
            held.append(line)
        tried = [(mark, *_first_record(held, mark)) for mark in marks]
        mark, cells, used, padded = max(tried, key=lambda each: (has_column(each[1], wanted), len(each[1])))
        if is_header(cells, above, wanted):
            source.delimiter, source.newline = mark, held[used - 1][len(held[used - 1].rstrip("\r\n")) :] or "\n"
            set_header(source, cells, number, len(above))
            return number + used, padded, held[used:]
        if held[0][:4].lower() == "sep=" and held[0][4:5].strip("\r\n"):  # Excel's own line
            marks = source.separator or held[0][4]
        elif "".join(cells).strip():
            above.append(cells)
        held.pop(0)
    if not above:
        return None
    likeliest = next((cells for cells in above if sum(map(bool, cells)) > 1), above[0])
    error = no_such_field(source, source.name, wanted, likeliest)
    if len(likeliest) == 1:
        raise MissingFieldError(error.message, f"{error.hint}, or the separator with --separator")
    raise error


def _first_record(held: list[str], mark: str) -> tuple[list[str], int, bool]:
    plain = next(csv.reader(held[:1], delimiter=mark), [])
    padded = len(plain) > 1 and all(cell.startswith(" ") for cell in plain[1:])
    reader = csv.reader(held, delimiter=mark, skipinitialspace=padded)
    return next(reader, []), reader.line_num, padded
