"""The writer of xlsx workbooks. Text is stored as text, so it is never a formula."""

import math
import re
import shutil
import tempfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import xlsxwriter

from biasfix.core.errors import OutputError
from biasfix.formats.read.rows import Format, Row, Source
from biasfix.formats.read.sheet_layout import SheetLayout
from biasfix.formats.read.workbook import MAX_LINKS
from biasfix.formats.write.tables import TableWriter, aligned
from biasfix.formats.write.values import NUMBER_TYPES, as_cell, escape_surrogates

# Excel's limits.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_DIGITS = 15
_MAX_TITLE = 31

_PIXELS = 7  # in one unit of a stored width
_LINK = re.compile(r"(?:https?://|mailto:).{1,2000}")
_TIME_STYLES = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


class _ExactFloat(float):
    """A float that XlsxWriter does not round to 16 digits."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")


class XlsxWriter(TableWriter):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._path = Path(self._folder.name, "book.xlsx")
        options = {"constant_memory": True, "tmpdir": self._folder.name, "use_zip64": True}
        self._book = xlsxwriter.Workbook(self._path, options)
        self._book.set_properties({"created": datetime(2000, 1, 1)})  # so that the same rows give the same bytes
        keeps_title = self.source.format is Format.XLSX and len(self.source.sheet or "") <= _MAX_TITLE
        self._sheet = self._book.add_worksheet(self.source.sheet if keeps_title else None)
        self._line = 0
        self._laid_out: tuple[SheetLayout | None, int] = None, 0  # whose columns were set last, and how many
        self._hidden_columns: set[int] = set()
        self._cell_style = cache(lambda code: code and self._book.add_format({"num_format": code}))

    def close(self) -> None:
        super().close()
        with self._folder:
            try:
                self._book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # the OSError that it wraps
            with self._path.open("rb") as book:
                shutil.copyfileobj(book, self.out)

    def abandon(self) -> None:
        self._folder.cleanup()

    def _write_line(self, row: Row | None, cells: list[Any], added: list[Any], surplus: list[Any]) -> None:
        values = [*cells, *added, *surplus]
        place = row.place if row else self.source.name
        hint = "write .csv, .jsonl or .parquet"
        if self._line >= _MAX_ROWS or len(values) > _MAX_COLUMNS:
            raise OutputError(f"{place}: more rows or columns than a sheet holds", hint)
        if any(_is_too_long(as_cell(value)) for value in values):
            raise OutputError(f"{place}: a sheet's cell holds {_MAX_CHARACTERS:,} characters (an emoji is 2)", hint)
        styles = [(row.styles or {}).get(name) for name in self.names] if row else []
        for name, link in ((row and row.links) or {}).items():
            if name in self._positions and _LINK.fullmatch(link) and self._sheet.hlink_count < MAX_LINKS:
                self._sheet.write_url(self._line, self._positions[name], link, string="")  # its value follows
        if row is None:
            self._sheet.freeze_panes(row=1, col=0)
            self._sheet.set_column(0, len(values) - 1, width=20)
        if layout := (row.source if row else self.source).layout:
            self._lay_out_columns(layout, len(values))
            if row and row.number in layout.hidden_rows:
                self._sheet.set_row(self._line, options={"hidden": True})
        for column, value in enumerate(values):
            if value is not None:
                self._write_cell(column, value, styles[column] if column < len(styles) else None)
        self._line += 1

    def _lay_out_columns(self, layout: SheetLayout, count: int) -> None:
        """Give the user's columns their widths. A column is hidden if it was in any input."""
        if layout is self._laid_out[0] and count <= self._laid_out[1]:
            return
        self._laid_out = layout, count
        positions = aligned(layout.positions, self._positions, Source("", format=Format.XLSX))
        origins = {column: positions[name] for name, column in self._positions.items() if name in positions}
        surplus = range(len(self.names) + len(self.fields.columns), count)
        origins |= {column: position for position, column in enumerate(surplus, len(positions) + 1)}
        for column, position in origins.items():
            if (look := layout.column(position)) and column not in self._hidden_columns:
                pixels = round(look.width * _PIXELS) if look.width else None
                self._sheet.set_column_pixels(column, column, pixels, options={"hidden": look.hidden})
                if look.hidden:
                    self._hidden_columns.add(column)

    def _write_cell(self, column: int, value: Any, style: str | None) -> None:
        at = (self._line, column)
        time_style = next((code for kind, code in _TIME_STYLES.items() if isinstance(value, kind)), None)
        if isinstance(value, bool):
            self._sheet.write_boolean(*at, value)
        elif _fits_as_number(value):
            self._sheet.write_number(*at, _ExactFloat(as_cell(value)), self._cell_style(style))
        # Excel has no time zones, and no correct dates before 1901. Such values become text.
        elif time_style and not getattr(value, "tzinfo", None) and getattr(value, "year", 1901) > 1900:
            self._sheet.write_datetime(*at, value, self._cell_style(style or time_style))
        elif (text := escape_surrogates(as_cell(value))).startswith("<r>"):  # write_string would copy it in as XML
            self._sheet.write_rich_string(*at, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(*at, text, self._cell_style(style))


def _is_too_long(text: str) -> bool:
    """Excel counts in units of UTF-16. A lone surrogate is written as an escape of six characters."""
    return len(text) > _MAX_CHARACTERS // 6 and len(escape_surrogates(text).encode("utf-16-le")) > 2 * _MAX_CHARACTERS


def _fits_as_number(value: Any) -> bool:
    """Whether Excel would keep every digit. A long id would lose its last ones."""
    if not isinstance(value, NUMBER_TYPES):
        return False
    exact = Decimal(as_cell(value))
    is_short = isinstance(value, float) or len(exact.as_tuple().digits) <= _MAX_DIGITS
    return math.isfinite(exact) and (is_short or (exact != int(exact) and Decimal(repr(float(exact))) == exact))
