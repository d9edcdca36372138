"""JSON Lines and JSON arrays, as streams of rows."""

from collections.abc import Iterator
from typing import Any

import simplejson

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_DEPTH, MAX_ROW
from biasfix.formats.read.rows import Row, Source, place
from biasfix.formats.read.stream import lines, too_long

# Numbers keep their spelling, so that 1.10 and a 30-digit id come back as they went in.
_RAW = simplejson.RawJSON
_DECODER = simplejson.JSONDecoder(parse_float=_RAW, parse_int=_RAW, parse_constant=_RAW, allow_nan=True, strict=False)


def parse(text: str, where: str) -> tuple[Any, int]:
    """The JSON value at the start of `text`, and where it ends."""
    too_deep = InputError(f"{where}: JSON nested over {MAX_DEPTH} deep; flatten it")
    try:
        value, end = _DECODER.raw_decode(text)
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_DEPTH):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not (level := [child for container in containers for child in container]):
            break
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep
    return value, end


def _row(source: Source, number: int, value: Any) -> Row:
    return Row(source, number, value if isinstance(value, dict) else {"text": value})


def json_lines(parts: Iterator[str], source: Source) -> Iterator[Row]:
    for number, line in enumerate(lines(parts, source), 1):
        if not (line := line.removeprefix("\ufeff")).strip():  # files joined by cat keep their byte order marks
            continue
        try:
            value, end = parse(line, place(source, number))
            if line[end:].strip():
                raise simplejson.JSONDecodeError("Extra data", line, end)
        except simplejson.JSONDecodeError as error:
            problem = f"not valid JSON at column {error.pos + 1}; mend the line, or use --input-format text"
            yield Row(source, number, {"raw": line.rstrip("\r\n")}, problem=problem)
        else:
            yield _row(source, number, value)


def json_array(parts: Iterator[str], source: Source) -> Iterator[Row]:
    held = ""

    def more(least: int = 1) -> bool:
        nonlocal held
        before = len(held)
        while len(held) < before + least and (piece := next(parts, "")):
            held += piece
        return len(held) > before

    def peek() -> str:
        nonlocal held
        while not (held := held.lstrip()) and more():
            pass
        return held[:1]

    def refuse(number: int, what: str) -> InputError:
        return InputError(f"{place(source, number)}: {what}; mend the file, or name its format with --input-format")

    if peek() == "{":
        raise InputError(f"{source.name}: one object, not a JSON array of rows; pipe its rows in, as with jq .data")
    if peek() != "[":
        raise refuse(1, "not a JSON array")
    held, number = held[1:], 0
    while peek() != "]":
        number += 1
        if not held:
            raise refuse(number, "the array is cut short")
        if number > 1:
            if held[0] != ",":
                raise refuse(number, "a comma is missing")
            held = held[1:]
        while True:
            try:
                value, end = parse(held, place(source, number))
                if end < len(held) or isinstance(value, dict | str) or not more():  # a number may go on
                    break
            except simplejson.JSONDecodeError:
                if len(held) > MAX_ROW:
                    raise too_long(f"{place(source, number)} is not valid JSON, or") from None
                # Doubling keeps a row of many lines linear; a small row is tried again after every line.
                if not more(len(held) if len(held) > 4096 else 1):
                    raise refuse(number, "not valid JSON, or cut short") from None
        held = held[end:]
        yield _row(source, number, value)
    held = held[1:]
    if peek():
        raise refuse(number + 1, "there is more after the array's end")
