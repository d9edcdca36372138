"""The table as an xlsx workbook, in which text is stored as text and so is never a formula."""

import math
import re
import shutil
import tempfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import xlsxwriter
from simplejson import RawJSON

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import Format, Row, Source
from biasfix.formats.read.xlsx_links import MAX_LINKS
from biasfix.formats.write.columns import Columns
from biasfix.formats.write.tables import Table
from biasfix.formats.write.values import as_cell, whole

_ROWS, _COLUMNS, _CHARACTERS, _DIGITS = 1_048_576, 16_384, 32_767, 15  # Excel's limits
_LINK = re.compile(r"(?:https?://|mailto:).{1,2000}")
_MOMENTS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


class _Exact(float):
    """XlsxWriter would round to 16 digits."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")


class Xlsx(Table):
    format = Format.XLSX

    def __init__(self, out: BinaryIO, source: Source, columns: Columns, names: list[str] | None) -> None:
        super().__init__(out, source, columns, names)
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._path = Path(self._folder.name, "book.xlsx")
        options = {"constant_memory": True, "tmpdir": self._folder.name, "use_zip64": True}
        self._book = xlsxwriter.Workbook(self._path, options)
        self._book.set_properties({"created": datetime(2000, 1, 1)})  # so that the same rows give the same bytes
        title = source.sheet if source.format is Format.XLSX and len(source.sheet or "") < 32 else None
        self._sheet, self._row = self._book.add_worksheet(title), 0
        self._style = cache(lambda code: code and self._book.add_format({"num_format": code}))

    def _line(self, row: Row | None, own: list[Any], added: list[Any], surplus: list[Any]) -> None:
        values, where = [*own, *added, *surplus], row.place if row else self._first.name
        if self._row >= _ROWS or len(values) > _COLUMNS:
            raise BiasfixError(f"{where}: more rows or columns than a sheet holds; write .csv, .jsonl or .parquet")
        if any(len(as_cell(value)) > _CHARACTERS for value in values):
            raise BiasfixError(
                f"{where}: a sheet's cell holds {_CHARACTERS:,} characters; write .csv, .jsonl or .parquet"
            )
        styles = [(row.styles or {}).get(name) for name in self._names] if row else []
        for name, link in ((row and row.links) or {}).items():
            if name in self._names and _LINK.fullmatch(link) and self._sheet.hlink_count < MAX_LINKS:
                self._sheet.write_url(self._row, self._names.index(name), link, string="")  # its value follows
        if row is None:
            self._sheet.freeze_panes(1, 0)
            self._sheet.set_column(0, len(values) - 1, 20)
        for column, value in enumerate(values):
            if value is not None:
                self._cell(column, value, styles[column] if column < len(styles) else None)
        self._row += 1

    def _cell(self, column: int, value: Any, style: str | None) -> None:
        at, kind = (self._row, column), next((kind for kind in _MOMENTS if isinstance(value, kind)), None)
        if isinstance(value, bool):
            self._sheet.write_boolean(*at, value)
        elif _is_number(value):
            self._sheet.write_number(*at, _Exact(as_cell(value)), self._style(style))
        elif kind and not getattr(value, "tzinfo", None) and getattr(value, "year", 1901) > 1900:
            self._sheet.write_datetime(*at, value, self._style(style or _MOMENTS[kind]))
        elif (text := whole(as_cell(value))).startswith("<r>"):  # XlsxWriter would copy this into the file as XML
            self._sheet.write_rich_string(*at, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(*at, text, self._style(style))

    def _finish(self) -> None:
        with self._folder:
            try:
                self._book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
            with self._path.open("rb") as book:
                shutil.copyfileobj(book, self._out)

    def abandon(self) -> None:
        self._folder.cleanup()


def _is_number(value: Any) -> bool:
    """A long id would lose its last digits as a number."""
    if not isinstance(value, int | float | Decimal | RawJSON):
        return False
    exact = Decimal(as_cell(value))
    fits = isinstance(value, float) or len(exact.as_tuple().digits) <= _DIGITS
    return math.isfinite(exact) and (fits or (exact != int(exact) and Decimal(repr(float(exact))) == exact))
