"""The reference: the occupations, and the share of women with which each prediction is compared."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biasfix.core.errors import InputError, UsageError
from biasfix.formats.read.reader import read_text
from biasfix.formats.read.rows import Row, Source, suffix_of
from biasfix.formats.table.columns import cell_of
from biasfix.formats.table.numbers import grouping_of_counts, parse_number
from biasfix.formats.table.table import Table, quoted
from biasfix.lm.audit.data import find_file, locate
from biasfix.stats.metrics import ratio
from biasfix.text.surrogates import replace_surrogates

_FETCHED = "us-bls-winogender.tsv"
_TITLE_COLUMNS = ("occupation", "occupations", "job", "profession", "title")
_SHARE_COLUMNS = ("bls_pct_female", "pct_female", "percent_female", "female_share", "share_female", "female_pct")
_WOMEN, _MEN, _TOTAL = ("women", "female", "females"), ("men", "male", "males"), ("total", "all")
_TOTAL_ROW = re.compile(r"all(?: occupations| in employment| persons)?|(?:grand )?total\b.*", re.IGNORECASE)
_WITHHELD = re.compile(r"[*.:\-–—x]*|\[\w\]")  # how statistics offices mark a figure that they do not publish


@dataclass(frozen=True)
class Reference:
    name: str  # "parity", or the table's file name
    shares: dict[str, float]  # the percentage of women, by the occupation's title
    paths: list[Path]
    notes: list[str]
    left_out: int = 0

    @property
    def is_parity(self) -> bool:
        return self.name == "parity"

    @property
    def female(self) -> np.ndarray:
        return np.array(list(self.shares.values()))


def read_reference(reference: str, data: Path | None, share_column: str | None, fill: bool) -> Reference:
    """`data` lists the occupations. It defaults to the reference's own table, or else to the fetched table."""
    if reference == "parity":
        if share_column or fill:
            raise UsageError("--share and --fill are for a table of real shares, and --reference is parity")
        path = _find_table(data)
        shares = dict.fromkeys(_read_titles(path), 50.0)
        return Reference(reference, shares, [path], notes=[f"The occupations are from {path.name}."])
    if reference != "real" and not Path(reference).exists():
        raise InputError(f"--reference {reference}: no such file", "pass a table of real shares, real or parity")
    path = _find_table(data if reference == "real" else Path(reference))
    shares, notes = _read_shares(path, share_column, fill)
    list_path = path if reference == "real" or data is None or data.is_dir() else _find_table(data)
    if list_path != path:
        any_case = {title.casefold(): share for title, share in shares.items()}
        shares = {title: any_case.get(title.casefold(), math.nan) for title in _read_titles(list_path)}
    missing = [title for title, share in shares.items() if math.isnan(share)]
    if not (known := {title: share for title, share in shares.items() if not math.isnan(share)}):
        raise InputError(f"{path}: it has a share for none of the occupations", "check its columns and titles")
    if missing:
        notes.insert(0, f"Left out {len(missing)} for which {path.name} gives no share, such as {quoted(missing[:1])}.")
    return Reference(path.name, known, [path, list_path], notes, left_out=len(missing))


def _find_table(data: Path | None) -> Path:
    if (folder := locate("occupations", data)).is_dir() and not (folder / _FETCHED).is_file():
        tables = sorted(path.name for path in folder.iterdir() if suffix_of(path) in (".csv", ".tsv"))
        if len(tables) > 1:
            raise InputError(f"{folder}: it holds several tables ({quoted(tables)})", "pass the path of one")
    return find_file("occupations", data, _FETCHED, "*.csv", "*.tsv")


def _open_table(path: Path) -> tuple[Table, list[tuple[str, Row]]]:
    """The table, and each row that is about one occupation, with its title."""
    table = Table(path, Source(str(path)), _TITLE_COLUMNS, "the heading occupation")
    if (column := table.find(*_TITLE_COLUMNS)) is None:
        raise InputError(f"{path}: no column of occupations (it has {quoted(table.names)})", "name it occupation")
    return table, [(title, row) for row in table.rows() if (title := _clean_title(cell_of(row, column)))]


def _clean_title(text: str) -> str:
    """Empty for a row of totals."""
    title = " ".join(replace_surrogates(text).split())
    return "" if _TOTAL_ROW.fullmatch(title) else title


def _read_titles(path: Path) -> list[str]:
    if suffix_of(path) == ".txt":
        titles = [title for line in read_text(path).splitlines() if (title := _clean_title(line))]
    else:
        titles = [title for title, _ in _open_table(path)[1]]
    if not titles:
        raise InputError(f"{path}: no occupations", "put one on each row")
    return titles


def _read_shares(path: Path, share_column: str | None, fill: bool) -> tuple[dict[str, float], list[str]]:
    """Each title's percentage of women, which is NaN where it is withheld, and notes on how the table was read."""
    table, titled_rows = _open_table(path)
    rows = [row for _, row in titled_rows]
    women, men, total = (table.find(*names) for names in (_WOMEN, _MEN, _TOTAL))
    has_counts = women and (men or total) and not share_column
    if share_column:
        column: str | None = table.column(share_column, "--share")
    else:
        column = women if has_counts else table.find(*_SHARE_COLUMNS, "share", *_WOMEN)
    if not column:
        hint = "add the columns women and men, or name the column of women's share with --share"
        raise InputError(f"{path}: no shares (it has {quoted(table.names)})", hint)
    has_percent_signs = any("%" in cell_of(row, column) for row in rows)
    if has_counts and not has_percent_signs:
        values, notes = _shares_from_counts(table, rows, (women, men, total), fill)
    else:
        values, notes = np.array([_number(row, column, grouping=" \xa0") for row in rows]), []
        if not (has_percent_signs or (values > 1).any()):
            values, notes = 100 * values, [f"No {column} is above 1, so they were read as fractions."]

    shares: dict[str, float] = {}
    spellings: dict[str, str] = {}  # a title keeps its first spelling
    for (title, row), share in zip(titled_rows, values.tolist(), strict=True):
        if share > 100:
            raise InputError(f"{row.place}: a share of {share:g}%", "use percentages, or counts of both women and men")
        earlier = shares.setdefault(spellings.setdefault(title.casefold(), title), share)
        if not np.isclose(earlier, share, equal_nan=True):
            raise InputError(f"{row.place}: {title[:40]!r} is there twice, with two shares", "keep one")
    return shares, notes


def _shares_from_counts(
    table: Table, rows: list[Row], columns: tuple[str | None, ...], fill: bool
) -> tuple[np.ndarray, list[str]]:
    women_column, men_column, total_column = columns
    cells = [cell_of(row, column) for row in rows for column in columns if column]
    grouping = grouping_of_counts(cells, table.source.delimiter)
    women, men, total = (np.array([_number(row, column, grouping) for row in rows]) for column in columns)
    looks_like_shares = (women % 1 > 0).any() and not (women > 100).any()
    if not men_column and (looks_like_shares or (women > total).any()):
        message = f"{table.source.name}: {women_column} does not look like a count out of {total_column}"
        raise InputError(message, f"if it is a share, pass --share {women_column}")
    notes = []
    if fill or not men_column:
        women = np.where(np.isnan(women), np.maximum(total - men, 0), women)
        men = np.where(np.isnan(men), np.maximum(total - women, 0), men)
    elif fillable := int((~np.isnan(total) & (np.isnan(women) != np.isnan(men))).sum()):
        notes.append(f"--fill would work out {fillable} withheld counts from their totals.")
    return ratio(100 * women, women + men), notes


def _number(row: Row, column: str | None, grouping: str) -> float:
    """NaN if the figure is withheld, or if the table has no such column."""
    text = cell_of(row, column).removesuffix("%").strip() if column else ""
    if _WITHHELD.fullmatch(text):
        return math.nan
    if (number := parse_number(text, grouping)) is None or not 0 <= number < math.inf:
        raise InputError(f"{row.place}: {column} is {text[:40]!r}", "write a number from 0 up, or * if it is withheld")
    return number
