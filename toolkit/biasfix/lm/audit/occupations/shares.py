"""The occupations, and the share of women that each is held against."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Format, Row, Source, suffix_of
from biasfix.formats.table.columns import cell_of
from biasfix.formats.table.table import Table, quoted
from biasfix.lm.audit import data

PARITY, REAL = "parity", "real"
_FETCHED = "us-bls-winogender.tsv"
_SUM = re.compile(r"all(?: occupations| in employment| persons)?|(?:grand )?total\b.*", re.IGNORECASE)
_TITLES = ("occupation", "occupations", "job", "profession", "title")
_SHARES = ("bls_pct_female", "pct_female", "percent_female", "female_share", "share_female", "female_pct", "share")
_WOMEN, _MEN, _TOTAL = ("women", "female", "females"), ("men", "male", "males"), ("total", "all")
_WITHHELD = re.compile(r"[*.:\-–—x]*|\[\w\]")
_GROUPED = re.compile(r"\d{1,3}(?:([,. \xa0])\d{3})(?:\1\d{3})*")


@dataclass(frozen=True)
class Occupations:
    titles: list[str]
    female: np.ndarray  # in percent
    reference: str
    paths: list[Path]
    left_out: int = 0
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, given: Path | None, reference: str, share: str | None, fill: bool) -> "Occupations":
        """`given` lists the occupations. It defaults to the reference's own table, or else to the fetched one."""
        if reference == PARITY:
            if share or fill:
                raise BiasfixError("--share and --fill are for a table of real shares, and --reference is parity")
            titles = _titles(path := _located(given))
            return cls(
                titles, np.full(len(titles), 50.0), PARITY, [path], notes=[f"The occupations are from {path.name}."]
            )
        if reference != REAL and not Path(reference).exists():
            raise BiasfixError(f"--reference {reference}: no such file; give a table of real shares, real or parity")
        path = _located(given if reference == REAL else Path(reference))
        shares, notes = _shares(path, share, fill)
        listed = path if reference == REAL or given is None or given.is_dir() else _located(given)
        titles = [title for title, _ in shares.values()] if listed == path else _titles(listed)
        found = {title: shares.get(title.casefold(), (title, math.nan))[1] for title in titles}
        if lacking := [title for title, own in found.items() if math.isnan(own)]:
            notes.append(
                f"Left out {len(lacking)} for which {path.name} gives no share, such as {quoted(lacking[:1])}."
            )
        if not (known := {title: own for title, own in found.items() if not math.isnan(own)}):
            raise BiasfixError(f"{path}: it gives a share for none of the occupations; check its columns and titles")
        return cls(list(known), np.array(list(known.values())), path.name, [path, listed], len(lacking), notes)


def _located(given: Path | None) -> Path:
    place = data.located("occupations", given)
    if place.is_dir() and (place / _FETCHED).is_file():
        return place / _FETCHED
    if place.is_dir() and len(files := sorted(p for p in place.iterdir() if suffix_of(p) in (".csv", ".tsv"))) > 1:
        raise BiasfixError(f"{place}: it holds several tables ({quoted([own.name for own in files])}); give one's path")
    return data.file_of("occupations", given, "*.csv", "*.tsv")


def _table(path: Path) -> tuple[Table, str]:
    table = Table(path, Source(str(path)), _TITLES, "the heading occupation")
    if (column := table.find(*_TITLES)) is None:
        raise BiasfixError(f"{path}: no column of occupations (it has {quoted(table.names)}); head it occupation")
    return table, column


def _title(text: str) -> str:
    """Empty for a row of totals."""
    title = " ".join(text.encode(errors="replace").decode().split())
    return "" if _SUM.fullmatch(title) else title


def _titles(path: Path) -> list[str]:
    if suffix_of(path) == ".txt":
        cells = [row.text or "" for row in read(path, Source(str(path)), Format.TEXT)]
    else:
        table, column = _table(path)
        cells = [cell_of(row, column) for row in table.rows()]
    if not (titles := list(dict.fromkeys(filter(None, map(_title, cells))))):
        raise BiasfixError(f"{path}: no occupations; give one on each row")
    return titles


def _shares(path: Path, given: str | None, fill: bool) -> tuple[dict[str, tuple[str, float]], list[str]]:
    """Each title and its share, which is NaN where it is withheld, under the title in lower case."""
    table, column = _table(path)
    women, men, total = (table.find(*names) for names in (_WOMEN, _MEN, _TOTAL))
    counted = not given and women and (men or total)
    share = table.column(given, "--share") if given else table.find(*_SHARES, *_WOMEN)
    if not (counted or share):
        raise BiasfixError(
            f"{path}: no shares (it has {quoted(table.names)}); give it the columns women and men, or name that of "
            "women's share with --share"
        )
    rows = [(title, row) for row in table.rows() if (title := _title(cell_of(row, column)))]
    notes = []
    if counted and not any("%" in cell_of(row, women or "") for _, row in rows):
        cells = [cell_of(row, name) for _, row in rows for name in (women, men, total) if name]
        grouped = not any(re.fullmatch(r"0[.,]\d+|\d+[.,](?:\d\d?|\d{4,})", cell) for cell in cells)
        decimals = "" if grouped else "," if any(re.search(r",(?!\d{3}\b)|^0,", cell) for cell in cells) else "."
        w, m, t = (np.array([_number(row, name, decimals) for _, row in rows]) for name in (women, men, total))
        if not men and ((w > t).any() or ((w % 1 > 0).any() and not (w > 100).any())):
            raise BiasfixError(
                f"{path}: {women} does not look like a count out of {total}; if it is a share, give --share {women}"
            )
        if fill or not men:
            w, m = np.where(np.isnan(w), np.maximum(t - m, 0), w), np.where(np.isnan(m), np.maximum(t - w, 0), m)
        elif fillable := int((~np.isnan(t) & (np.isnan(w) != np.isnan(m))).sum()):
            notes.append(f"--fill would work out {fillable} withheld counts from their totals.")
        with np.errstate(invalid="ignore"):
            shares = 100 * w / (w + m)
    else:
        share = women if counted else share
        shares = np.array([_number(row, share, ".,") for _, row in rows])
        if not (shares > 1).any() and not any("%" in cell_of(row, share or "") for _, row in rows):
            shares, notes = 100 * shares, [f"No {share} is above 1, so they were read as fractions."]
    found: dict[str, tuple[str, float]] = {}
    for (title, row), own in zip(rows, shares.tolist(), strict=True):
        if own > 100:
            raise BiasfixError(f"{row.place}: a share of {own:g}%; give percentages, or counts of both women and men")
        if not np.isclose(found.setdefault(title.casefold(), (title, own))[1], own, equal_nan=True):
            raise BiasfixError(f"{row.place}: {title[:40]!r} is there twice, with two shares; keep one")
    return found, notes


def _number(row: Row, name: str | None, decimals: str) -> float:
    """`decimals` are the marks that are known not to stand between thousands."""
    text = cell_of(row, name).removesuffix("%").strip() if name else ""
    if _WITHHELD.fullmatch(text):
        return math.nan
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[1] not in decimals and (grouped[1] != "." or row.source.delimiter == ";"):
        text = text.replace(grouped[1], "")
    if not re.fullmatch(r"\d*[.,]?\d+(?:[eE][-+]?\d\d?)?", text):
        raise BiasfixError(f"{row.place}: {name} is {text[:40]!r}; give a number from 0 up, or * if it is withheld")
    return float(text.replace(",", "."))
