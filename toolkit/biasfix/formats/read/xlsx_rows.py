"""The sheet of an xlsx workbook that has the text, as a stream of rows."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, islice, repeat
from typing import IO, Any

from openpyxl.utils.escape import unescape

from biasfix.core.errors import InputError, first_line
from biasfix.formats.read.fields import find_field, no_such_field
from biasfix.formats.read.rows import Row, Source, place
from biasfix.formats.read.stream import too_long
from biasfix.formats.read.tables import HEADER_WITHIN, is_header, set_header, surplus_field
from biasfix.formats.read.workbook import Oversized, survey, workbook
from biasfix.formats.read.xlsx_links import link_in, links_of

warnings.filterwarnings("ignore", module="openpyxl")  # about charts and styles, which are not read


@dataclass(frozen=True)
class _Line:
    number: int
    values: list[Any]
    styles: list[str | None]
    links: list[str | None]  # those that formulas make

    @property
    def headings(self) -> list[str]:
        return ["" if value is None else str(value) for value in self.values]


def xlsx_rows(file: IO[bytes], source: Source, wanted: Sequence[str]) -> Iterator[Row]:
    try:
        with ExitStack() as stack:
            surveyed = survey(file, source)
            book = stack.enter_context(workbook(file, values=True))
            if (found := _sheet(book, source, wanted)) is None:
                return
            source.sheet, header = found
            formulas = stack.enter_context(workbook(file, values=False)) if surveyed.has_formulas else None
            links = links_of(book[source.sheet]) if surveyed.has_links else {}
            if surveyed.has_comments:
                source.note("the comments on its cells are left out")
            for line in _lines(book[source.sheet], formulas and formulas[source.sheet], source):
                if line.number > header:
                    yield _row(source, line, links, min(1, line.number / surveyed.rows))
    except InputError:
        raise
    except Exception as error:  # the zip, the XML and openpyxl's own checks share no narrower class
        raise InputError(f"{source.name}: not a sound xlsx file ({first_line(error)}); save it again") from error


def _row(source: Source, line: _Line, links: dict[tuple[int, int], str], share: float) -> Row:
    row = Row(source, line.number, dict.fromkeys(source.header), progress=share)
    row.fields.update(zip(source.header, line.values, strict=False))
    row.styles = {name: style for name, style in zip(source.header, line.styles, strict=False) if style}
    row.links = {
        name: link
        for column, (name, made) in enumerate(zip(source.header, line.links, strict=False), 1)
        if (link := made or links.get((line.number, column)))
    }
    if surplus := line.values[len(source.header) :]:  # notes beside the table
        row.fields[surplus_field(source)] = surplus
    return row


def _sheet(book: Any, source: Source, wanted: Sequence[str]) -> tuple[str, int] | None:
    """The sheet's name and its header's row."""
    names = [sheet.title for sheet in book.worksheets]
    if source.sheet:
        if not (chosen := find_field(names, [source.sheet])):
            raise InputError(f"{source.name}: no sheet {source.sheet!r}; give --sheet one of {', '.join(names)}")
        names = [chosen]
    tops = {name: top for name in names if (top := list(islice(_lines(book[name], None, source), HEADER_WITHIN)))}
    shown = {name: [line.headings for line in top] for name, top in tops.items()}
    headers = {
        name: at
        for name, top in shown.items()
        if (at := [index for index, cells in enumerate(top) if is_header(cells, top[:index], wanted)])
    }
    if not tops:
        return None
    if not headers:
        top = next(iter(tops.values()))
        raise no_such_field(
            source, source.name, wanted, next((line for line in top if line.values[1:]), top[0]).headings
        )
    if len(headers) > 1:
        raise InputError(f"{source.name}: sheets {', '.join(headers)} all have the text; choose one with --sheet")
    ((name, (index, *_)),) = headers.items()
    if len(tops) > 1:
        source.note(f"read sheet {name!r}; the others are left out")
    set_header(source, tops[name][index].headings, tops[name][index].number, index)
    return name, tops[name][index].number


def _lines(sheet: Any, formulas: Any, source: Source) -> Iterator[_Line]:
    """The rows that are not blank, less their empty last cells. A formula with no stored result is its own text."""
    for each in filter(None, (sheet, formulas)):
        each.reset_dimensions()  # many programs state them wrongly
    pairs = zip(sheet.iter_rows(), formulas.iter_rows() if formulas else repeat(()), strict=False)
    for number in count(1):
        try:
            cells, written = next(pairs)
        except Oversized:
            raise too_long(f"{place(source, number)}:") from None
        except StopIteration:
            return
        values = [_value(cell, raw) for cell, raw in zip(cells, written or cells, strict=True)]
        while values and values[-1] is None:
            values.pop()
        if any(value is not None and str(value).strip() for value in values):
            yield _Line(number, values, list(map(_style, cells)), [link_in(raw.value) for raw in written])


def _value(cell: Any, written: Any) -> Any:
    if cell.value is None and written.data_type == "f" and cell.data_type != "str":
        return str(getattr(written.value, "text", written.value))
    return unescape(cell.value) if isinstance(cell.value, str) else cell.value


def _style(cell: Any) -> str | None:
    return None if cell.value is None or cell.number_format == "General" else str(cell.number_format)
