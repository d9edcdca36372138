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
from biasfix.formats.read.rows import Format, Row
from biasfix.formats.read.workbook import MAX_LINKS
from biasfix.formats.write.tables import TableWriter
from biasfix.formats.write.values import NUMBER_TYPES, as_cell, escape_surrogates

# Excel's limits.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_DIGITS = 15
_MAX_TITLE = 31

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
        if any(len(as_cell(value)) > _MAX_CHARACTERS for value in values):
            raise OutputError(f"{place}: a sheet's cell holds {_MAX_CHARACTERS:,} characters", hint)
        styles = [(row.styles or {}).get(name) for name in self.names] if row else []
        for name, link in ((row and row.links) or {}).items():
            if name in self.names and _LINK.fullmatch(link) and self._sheet.hlink_count < MAX_LINKS:
                self._sheet.write_url(self._line, self.names.index(name), link, string="")  # its value follows
        if row is None:
            self._sheet.freeze_panes(row=1, col=0)
            self._sheet.set_column(0, len(values) - 1, width=20)
        for column, value in enumerate(values):
            if value is not None:
                self._write_cell(column, value, styles[column] if column < len(styles) else None)
        self._line += 1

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


def _fits_as_number(value: Any) -> bool:
    """Whether Excel would keep every digit. A long id would lose its last ones."""
    if not isinstance(value, NUMBER_TYPES):
        return False
    exact = Decimal(as_cell(value))
    is_short = isinstance(value, float) or len(exact.as_tuple().digits) <= _MAX_DIGITS
    return math.isfinite(exact) and (is_short or (exact != int(exact) and Decimal(repr(float(exact))) == exact))
