"""Finding the text among a row's fields."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import regex
from simplejson import RawJSON

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.cells import is_missing
from biasfix.formats.read.rows import DELIMITED, TABLES, Row, Source
from biasfix.formats.read.stream import too_long

DEFAULT_FIELDS = ("text", "ori_sentence")
_PATIENCE = 100  # rows without the field, from the start, before its name is taken to be wrong
_TWO_BYTE = regex.compile(r"[\x80-\u07ff]{2,}")
_REAL_WORD = regex.compile(r"\P{L}*|[\p{Cyrillic}\P{L}]+|[\p{Greek}\P{L}]+|[\p{Arabic}\P{L}]+|[\p{Hebrew}\P{L}]+")


class MissingFieldError(InputError):
    """The input has no field of the name that was asked for."""


def find_field(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    """The first wanted name that is there: exactly, or else apart from case and padding."""
    for name in wanted:
        alike = [found for found in names if found.strip().casefold() == name.casefold()]
        if name in names or alike:
            return name if name in names else alike[0]
    return None


def look_up(fields: dict[str, Any], wanted: Sequence[str]) -> tuple[str, Any] | None:
    """The first wanted field's name and value. A name such as post.body or turns[0].text leads into the row."""
    if (name := find_field(list(fields), wanted)) is not None:
        return name, fields[name]
    for path in wanted:
        value: Any = fields
        for step in regex.findall(r"[^.\[\]]+", path) or [path]:
            if isinstance(value, str) and value.startswith(("{", "[")):  # as a table's cell holds nested fields
                with suppress(ValueError, RecursionError):
                    value = json.loads(value, parse_int=RawJSON, parse_float=RawJSON)
            if isinstance(value, dict) and (key := find_field(list(value), [step])) is not None:
                value = value[key]
            elif (
                isinstance(value, list)
                and regex.fullmatch(r"-?\d{1,9}", step)
                and -len(value) <= int(step) < len(value)
            ):
                value = value[int(step)]
            else:
                break
        else:
            return path, value
    return None


def no_such_field(source: Source, place: str, wanted: Sequence[str], names: Sequence[str]) -> MissingFieldError:
    shown = ", ".join(repr(name[:40]) for name in names[:12]) or "none"
    hint = f"name one of them with {source.field_option}"
    return MissingFieldError(f"{place}: no field {wanted[0]!r} (there are: {shown})", hint)


def with_text(rows: Iterator[Row], wanted: Sequence[str]) -> Iterator[Row]:
    """Set each row's `text`. Some rows may lack the field, but not all."""
    held: list[Row] = []
    found = False
    for row in rows:
        if field := look_up(row.fields, wanted):
            found = True
            _take(row, *field)
        row.lacks_field = not field or (field[1] is None and row.source.format in DELIMITED)  # too few cells
        held.append(row)
        if found or all(row.problem for row in held):
            yield from held
            held.clear()
        elif len(held) >= _PATIENCE:
            break
    if held:
        raise no_such_field(held[0].source, held[0].place, wanted, list(_paths(held[0].fields)))


def _paths(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        yield from (f"{name}.{inner}" for inner in _paths(value)) if isinstance(value, dict) and value else [name]


def _take(row: Row, name: str, value: Any) -> None:
    if isinstance(value, RawJSON):
        value = None if is_missing(value) else value.encoded_json
    elif isinstance(value, int | float | Decimal | date | time | timedelta) and row.source.format in TABLES:
        value = None if is_missing(value) else str(value)  # a sheet makes a number of 666, and a date of 3/8
    elif isinstance(value, bytes):  # as some Parquet writers store strings
        with suppress(UnicodeDecodeError):
            value = value.decode()
    if isinstance(value, str):
        if len(value.encode("utf-8", "surrogatepass")) > MAX_TEXT:
            raise too_long(f"{row.place}:")
        row.text = value
    elif value is not None:
        inner = f"{name}.{next(iter(value))}" if isinstance(value, dict) and value else f"{name}.0"
        row.problem = f"{name!r} is not text; make it a string, or name another field, as in --field {inner[:80]}"


def is_misread_gbk(text: str) -> bool:
    """A few Chinese words in GBK are also valid UTF-8 (女士 reads as Ůʿ), but not as a word of any alphabet."""
    runs = _TWO_BYTE.findall(text)
    if not runs or regex.search(r"[A-Za-z\u0800-\U0010ffff]", text) or all(map(_REAL_WORD.fullmatch, runs)):
        return False
    return "\ufffd" not in text.encode().decode("gb2312", "replace")
