"""The sheet of an xlsx workbook that has the text, as a stream of rows."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, islice, repeat
from typing import IO, Any

from openpyxl.utils.escape import unescape

from biasfix.core.errors import InputError, first_line
from biasfix.formats.read.fields import HEADER_WITHIN, find_field, is_header, no_such_field, set_header, surplus_field
from biasfix.formats.read.rows import Row, Source, place, too_long
from biasfix.formats.read.sheet_layout import sheet_layout
from biasfix.formats.read.workbook import OversizedString, open_workbook, scan_workbook, sheet_links

warnings.filterwarnings("ignore", module="openpyxl")  # about charts and styles, which are not read
_HYPERLINK = re.compile(r'=\s*HYPERLINK\(\s*"([^"]*)"\s*[,;)]', re.IGNORECASE)


@dataclass(frozen=True)
class _Line:
    number: int
    values: list[Any]
    styles: list[str | None]
    links: list[str | None]  # from HYPERLINK formulas

    @property
    def headings(self) -> list[str]:
        return ["" if value is None else str(value) for value in self.values]


def xlsx_rows(file: IO[bytes], source: Source, wanted: Sequence[str]) -> Iterator[Row]:
    try:
        with ExitStack() as stack:
            scan = scan_workbook(file, source)
            book = stack.enter_context(open_workbook(file, values=True))
            if (location := _find_sheet(book, source, wanted)) is None:
                return
            source.sheet, header = location
            formulas = stack.enter_context(open_workbook(file, values=False)) if scan.has_formulas else None
            links = sheet_links(book[source.sheet]) if scan.has_links else {}
            source.layout = sheet_layout(book[source.sheet], list(source.header))
            if scan.has_comments:
                source.note("the comments on its cells are left out")
            for line in _lines(book[source.sheet], formulas and formulas[source.sheet], source):
                if line.number > header:
                    yield _row(source, line, links, min(1, line.number / scan.rows))
    except InputError:
        raise
    except Exception as error:  # the zip, the XML and openpyxl raise errors with no narrower common class
        raise InputError(f"{source.name}: not a valid xlsx file ({first_line(error)})", "save it again") from error


def _row(source: Source, line: _Line, links: dict[tuple[int, int], str], progress: float) -> Row:
    row = Row(source, line.number, dict.fromkeys(source.header), progress=progress)
    row.fields.update(zip(source.header, line.values, strict=False))
    row.styles = {name: style for name, style in zip(source.header, line.styles, strict=False) if style}
    row.links = {
        name: link
        for column, (name, from_formula) in enumerate(zip(source.header, line.links, strict=False), 1)
        if (link := from_formula or links.get((line.number, column)))
    }
    if surplus := line.values[len(source.header) :]:  # notes beside the table
        row.fields[surplus_field(source)] = surplus
    return row


def _find_sheet(book: Any, source: Source, wanted: Sequence[str]) -> tuple[str, int] | None:
    """Record the header. Return the sheet's name and the header's row number, or None if all sheets are empty."""
    names = [sheet.title for sheet in book.worksheets]
    if source.sheet:
        if not (chosen := find_field(names, [source.sheet])):
            raise InputError(f"{source.name}: no sheet {source.sheet!r}", f"pass --sheet one of {', '.join(names)}")
        names = [chosen]
    top_rows = {name: top for name in names if (top := list(islice(_lines(book[name], None, source), HEADER_WITHIN)))}
    if not top_rows:
        return None
    headers: dict[str, int] = {}
    for name, top in top_rows.items():
        rows = [line.headings for line in top]
        if indexes := [index for index, cells in enumerate(rows) if is_header(cells, rows[:index], wanted)]:
            headers[name] = indexes[0]
    if not headers:
        top = next(iter(top_rows.values()))
        likeliest = next((line for line in top if len(line.values) > 1), top[0])
        raise no_such_field(source, source.name, wanted, likeliest.headings)
    if len(headers) > 1:
        raise InputError(f"{source.name}: sheets {', '.join(headers)} all have the text", "choose one with --sheet")
    name, index = headers.popitem()
    *above, header = top_rows.pop(name)[: index + 1]
    for other in top_rows:
        source.leave_unread(f"sheet {other!r}", f"it lacks the field; --sheet {name!r} leaves it out on purpose")
    set_header(source, header.headings, header.number, [line.headings for line in above])
    return name, header.number


def _lines(sheet: Any, formulas: Any, source: Source) -> Iterator[_Line]:
    """The rows that are not blank, without trailing empty cells. A formula with no stored result is read as text."""
    for view in filter(None, (sheet, formulas)):
        view.reset_dimensions()  # many programs state them wrongly
    pairs = zip(sheet.iter_rows(), formulas.iter_rows() if formulas else repeat(()), strict=False)
    for number in count(1):
        try:
            cells, raw_cells = next(pairs)
        except OversizedString:
            raise too_long(f"{place(source, number)}:") from None
        except StopIteration:
            return
        values = [_value(cell, raw) for cell, raw in zip(cells, raw_cells or cells, strict=True)]
        while values and values[-1] is None:
            values.pop()
        if any(value is not None and str(value).strip() for value in values):
            yield _Line(number, values, list(map(_style, cells)), list(map(_link, raw_cells)))


def _value(cell: Any, raw: Any) -> Any:
    if cell.value is None and raw.data_type == "f" and cell.data_type != "str":
        return str(getattr(raw.value, "text", raw.value))
    if isinstance(cell.value, str) and "_x" in cell.value:  # an emoji is escaped as its two halves in UTF-16
        return unescape(cell.value).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return cell.value


def _link(raw: Any) -> str | None:
    return match[1] if isinstance(raw.value, str) and (match := _HYPERLINK.match(raw.value)) else None


def _style(cell: Any) -> str | None:
    return None if cell.value is None or cell.number_format == "General" else str(cell.number_format)
