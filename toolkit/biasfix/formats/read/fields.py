"""Finding the text among a row's fields, and a table's header, which may lie under a title."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice, tee
from typing import Any

import regex
from simplejson import RawJSON

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.cells import is_missing
from biasfix.formats.read.rows import DELIMITED, TABLES, Row, Source, too_long

DEFAULT_FIELDS = ("text", "ori_sentence")
_SEARCH_ROWS = 100  # if none of these first rows has the field, its name is wrong
_INDEX = regex.compile(r"-?\d{1,9}")
HEADER_WITHIN = 30  # rows
_SENTENCE_END = regex.compile(r"[.!?](?!\w)|[。！？]")
_UNDERSCORES = 3  # a repeated heading gets one more each time, and after these a number


class MissingFieldError(InputError):
    """The input has no field of the name that was asked for."""


class RepeatedKeyError(ValueError):
    """A JSON object has a key twice. Programs differ in which value they take."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The `object_pairs_hook` of a JSON decoder."""
    if len(fields := dict(pairs)) < len(pairs):
        raise RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


def find_field(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    """The first of `wanted` that is in `names`. An exact match wins; otherwise case and padding are ignored."""
    for name in wanted:
        if name in names:
            return name
        if similar := [other for other in names if other.strip().casefold() == name.casefold()]:
            return similar[0]
    return None


def look_up(fields: dict[str, Any], wanted: Sequence[str]) -> tuple[str, Any] | None:
    """The first wanted field's name and value. A name such as post.body or turns[0].text reaches a nested field."""
    if (name := find_field(list(fields), wanted)) is not None:
        return name, fields[name]
    for path in wanted:
        value: Any = fields
        for step in regex.findall(r"[^.\[\]]+", path) or [path]:
            if isinstance(value, str) and value.startswith(("{", "[")):  # a table's cell holds nested fields as JSON
                with suppress(ValueError, RecursionError):
                    value = json.loads(value, parse_int=RawJSON, parse_float=RawJSON, object_pairs_hook=unique_keys)
            if isinstance(value, dict) and (key := find_field(list(value), [step])) is not None:
                value = value[key]
            elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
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
    pending: list[Row] = []
    field_seen = False
    for row in rows:
        if field := _named_field(row) or look_up(row.fields, wanted):
            field_seen = True
            row.field_name = field[0]
            _set_text(row, *field)
        row.lacks_field = not field or (field[1] is None and row.source.format in DELIMITED)  # too few cells
        pending.append(row)
        if field_seen or all(row.problem for row in pending):
            yield from pending
            pending.clear()
        elif len(pending) >= _SEARCH_ROWS:
            break
    if pending:
        raise no_such_field(pending[0].source, pending[0].place, wanted, list(_field_paths(pending[0].fields)))


def _named_field(row: Row) -> tuple[str, Any] | None:
    named = look_up(row.fields, row.source.field_named_in) if row.source.field_named_in else None
    return look_up(row.fields, [named[1]]) if named and named[1] and isinstance(named[1], str) else None


def with_texts(rows: Iterator[Row], names: Sequence[str]) -> Iterator[Row]:
    """Set the text of the first named field, or of a default one, and give each row a copy for every other field."""
    if len(names) > 1:
        streams = zip(tee(rows, len(names)), names, strict=True)
        copies = zip(*(with_text(map(copy, stream), (name,)) for stream, name in streams), strict=True)
        rows = (replace(first, other_texts=others) for first, *others in copies)
    else:
        rows = with_text(rows, tuple(names) or DEFAULT_FIELDS)
    for row in islice(rows, 1):
        header, taken = row.source.header, [part.field_name for part in row.parts]
        for name, heading in header.items():
            if heading in taken and name not in taken:
                row.source.leave_unread(f"another column headed {heading!r}", f"add --field {name}")
                break
        yield row
    yield from rows


def _field_paths(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        yield from (f"{name}.{inner}" for inner in _field_paths(value)) if isinstance(value, dict) and value else [name]


def _set_text(row: Row, name: str, value: Any) -> None:
    if isinstance(value, RawJSON):
        value = None if is_missing(value) else value.encoded_json
    elif isinstance(value, int | float | Decimal | date | time | timedelta) and row.source.format in TABLES:
        value = None if is_missing(value) else str(value)  # a sheet stores 666 as a number, and 3/8 as a date
    elif isinstance(value, bytes):  # some Parquet writers store strings as bytes
        with suppress(UnicodeDecodeError):
            value = value.decode()
    if isinstance(value, str):
        if len(value.encode("utf-8", "surrogatepass")) > MAX_TEXT:
            raise too_long(f"{row.place}:")
        row.text = value
    elif value is not None:
        inner = f"{name}.{next(iter(value))}" if isinstance(value, dict) and value else f"{name}.0"
        row.problem = f"{name!r} is not text; make it a string, or name another field, as in --field {inner[:80]}"


def has_column(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    """A path such as post.body may lead into a column that holds JSON."""
    roots = (root for path in wanted if (root := regex.split(r"[.\[]", path)[0]))
    return find_field(cells, [*wanted, *roots]) is not None


def is_header(cells: Sequence[str], above: Sequence[Sequence[str]], wanted: Sequence[str]) -> bool:
    """Below an equally wide row, "text" may be a value, as in a column of message types, unless the user named it."""
    if not has_column(cells, wanted):
        return False
    width = sum(bool(cell.strip()) for cell in cells)
    wide = [count for count in map(_width, above) if count >= width]
    return wanted != DEFAULT_FIELDS or not wide or wide == [1]  # one column may have one title


def _width(row: Sequence[str]) -> int:
    """A cell that starts with a space is part of a title that has commas. pandas leaves the first heading blank."""
    count = sum(bool(cell[:1].strip()) for cell in row)
    return count + (count > 1 and not row[0])


def _is_title(row: Sequence[str], headings: Sequence[str]) -> bool:
    """Only a single cell that is no sentence, above several columns, can be told from a text."""
    has_columns = sum(bool(heading.strip()) for heading in headings) > 1
    return has_columns and _width(row) <= 1 and not any(map(_SENTENCE_END.search, row))


def surplus_field(source: Source) -> str:
    """The field for a row's cells that lie beyond the header."""
    name = "surplus_cells"
    while name in source.header:
        name += "_"
    return name


def set_header(source: Source, headings: Sequence[str], number: int = 0, above: Sequence[Sequence[str]] = ()) -> None:
    """Record the header, which is row `number`. `above` has the rows above it that are not blank."""
    repeats = Counter[str]()
    for heading in headings:
        name = heading
        while name in source.header:
            repeats[heading] += 1
            name = heading + ("_" * count if (count := repeats[heading]) <= _UNDERSCORES else f"_{count}")
        source.header[name] = heading
    if repeated := next(filter(None, repeats), None):
        source.note(f"several columns are headed {repeated!r}; --field {repeated}_ names the second")
    if not all(_is_title(row, headings) for row in above):
        remedy = "it may hold texts, so check the name of the field, or delete it if it is a title"
        source.leave_unread(f"what lies above row {number}", remedy)
    elif above:
        source.note(f"the header is row {number}; the {len(above)} above it with a title or notes are left out")
