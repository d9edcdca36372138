"""CSV and TSV with a header, as a stream of rows."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_ROW
from biasfix.formats.read.decoding import lines
from biasfix.formats.read.fields import (
    HEADER_WITHIN,
    MissingFieldError,
    has_column,
    is_header,
    no_such_field,
    set_header,
    surplus_field,
)
from biasfix.formats.read.rows import Format, Row, Source, place, too_long
from biasfix.formats.write.escapes import without_formula_guard

_HEADER_LINES = 5  # a quoted heading may hold line breaks
_ADDED_COLUMN = re.compile(r"(.*bias)_spans|(.*swap)_edits")


def csv_rows(chunks: Iterator[str], source: Source, wanted: Sequence[str]) -> Iterator[Row]:
    """`wanted` holds the names that the text column may have. The header and the separator are found by them."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    stream = lines(chunks, source)
    if (start := _find_header(stream, source, wanted)) is None:
        return
    number, padded, rest = start
    width = len(source.header)
    is_guarded = _is_own_output(source.header)
    row_lines: list[str] = []
    size = 0

    def limited_lines() -> Iterator[str]:
        nonlocal size
        for line in chain(rest, stream):
            if (size := size + len(line)) > MAX_ROW:
                raise too_long(f"{place(source, number)} has an unclosed quote, or")
            row_lines.append(line)
            yield line

    reader = csv.reader(limited_lines(), delimiter=source.delimiter, strict=True, skipinitialspace=padded)
    while True:
        try:
            records = [next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            # Many programs quote nothing, so a quote mark at the start may be part of the text.
            records = [line.rstrip("\r\n").split(source.delimiter) for line in row_lines]
            if any(len(cells) != width for cells in records) or (len(row_lines) > 1 and source.delimiter != "\t"):
                raise InputError(f"{place(source, number)}: not valid CSV ({error})", "fix the row's quotes") from error
        if is_guarded:
            records = [list(map(without_formula_guard, cells)) for cells in records]
        for offset, cells in enumerate(records):
            if not _is_blank(cells, row_lines[offset], width):
                yield _row(source, number + offset, cells)
            elif source.keeps_empty_records and len(cells) > 1 and width > 1:
                yield _row(source, number + offset, (cells + [""] * width)[:width])
        number, size = number + len(row_lines), 0
        row_lines.clear()


def _is_own_output(headings: Collection[str]) -> bool:
    """In a table that biasfix wrote, the quote mark before a formula is no part of the cell."""
    groups = {f"{match[1] or match[2]}_status" for match in map(_ADDED_COLUMN.fullmatch, headings) if match}
    return not groups.isdisjoint(headings)


def _is_blank(cells: list[str], line: str, width: int) -> bool:
    """In a table of one column, "" is an empty text. A table that was copied from a chat can end in ```."""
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


def _find_header(stream: Iterator[str], source: Source, wanted: Sequence[str]) -> tuple[int, bool, list[str]] | None:
    """Record the header. Return the next line's number, whether spaces follow separators, and the lines read ahead."""
    delimiters = source.separator or ("\t,;|" if source.format is Format.TSV else ",;\t|")  # the first wins a tie
    ahead: list[str] = []
    above: list[list[str]] = []  # each row, split in the way that suits it best
    above_lines: list[str] = []
    for number in count(1):
        ahead = ahead or list(islice(stream, 1))
        if not ahead or len(above) == HEADER_WITHIN:
            break
        while "".join(ahead).count('"') % 2 and len(ahead) < _HEADER_LINES and (line := next(stream, "")):
            ahead.append(line)
        tried = [(delimiter, *_first_record(ahead, delimiter)) for delimiter in delimiters]
        delimiter, cells, used, padded = max(tried, key=lambda item: (has_column(item[1], wanted), len(item[1])))
        dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": padded}
        alike = [next(csv.reader([line], **dialect)) for line in above_lines] if has_column(cells, wanted) else []
        if is_header(cells, alike, wanted):
            source.delimiter = delimiter
            source.newline = ahead[used - 1][len(ahead[used - 1].rstrip("\r\n")) :] or "\n"
            set_header(source, cells, number, alike)
            return number + used, padded, ahead[used:]
        if ahead[0][:4].lower() == "sep=" and ahead[0][4:5].strip("\r\n"):  # Excel's "sep=;" line
            delimiters = source.separator or ahead[0][4]
        elif "".join(cells).strip():
            above.append(cells)
            above_lines.append(ahead[0])
        ahead.pop(0)
    if not above:
        return None
    likeliest = next((cells for cells in above if sum(map(bool, cells)) > 1), above[0])
    error = no_such_field(source, source.name, wanted, likeliest)
    if len(likeliest) == 1:
        raise MissingFieldError(error.message, f"{error.hint}, or the separator with --separator")
    raise error


def _first_record(ahead: list[str], delimiter: str) -> tuple[list[str], int, bool]:
    """The cells, the number of lines that they take, and whether spaces follow separators."""
    plain = next(csv.reader(ahead[:1], delimiter=delimiter), [])
    padded = len(plain) > 1 and all(cell.startswith(" ") for cell in plain[1:])
    reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=padded)
    cells = next(reader, [])
    return list(map(without_formula_guard, cells)) if _is_own_output(cells) else cells, reader.line_num, padded
