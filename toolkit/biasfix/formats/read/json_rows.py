"""JSON Lines and JSON arrays, as streams of rows."""

from collections.abc import Iterator
from typing import Any

import simplejson

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_DEPTH, MAX_ROW
from biasfix.formats.read.decoding import lines
from biasfix.formats.read.fields import RepeatedKeyError, unique_keys
from biasfix.formats.read.rows import Row, Source, place, too_long

# Numbers keep their spelling, so that 1.10 and a 30-digit id come back as they went in.
_RAW = simplejson.RawJSON
_OPTIONS: dict[str, Any] = {
    "parse_float": _RAW,
    "parse_int": _RAW,
    "parse_constant": _RAW,
    "allow_nan": True,
    "strict": False,
}
_DECODER = simplejson.JSONDecoder(**_OPTIONS, object_pairs_hook=unique_keys)
_ANY_KEYS = simplejson.JSONDecoder(**_OPTIONS)


def _parse_row(text: str, source: Source, number: int) -> tuple[Row, int]:
    """The row at the start of `text`, and where it ends."""
    try:
        value, end = _parse(text, place(source, number), _DECODER)
    except RepeatedKeyError as error:
        _, end = _parse(text, place(source, number), _ANY_KEYS)
        problem = f"the key {str(error)[:40]!r} is there twice; keep one of its values, or rename one"
        return Row(source, number, {"raw": text[:end].strip()}, problem=problem), end
    return Row(source, number, value if isinstance(value, dict) else {"text": value}), end


def _parse(text: str, where: str, decoder: simplejson.JSONDecoder) -> tuple[Any, int]:
    too_deep = InputError(f"{where}: JSON nested over {MAX_DEPTH} deep", "flatten it")
    try:
        value, end = decoder.raw_decode(text)
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not (level := [child for container in nested for child in container]):
            break
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep
    return value, end


def json_lines(chunks: Iterator[str], source: Source) -> Iterator[Row]:
    for number, line in enumerate(lines(chunks, source), 1):
        if not (line := line.removeprefix("\ufeff")).strip():  # files joined by cat keep their byte order marks
            continue
        try:
            row, end = _parse_row(line, source, number)
            if line[end:].strip():
                raise simplejson.JSONDecodeError("Extra data", line, end)
        except simplejson.JSONDecodeError as error:
            problem = f"not valid JSON at column {error.pos + 1}; fix the line, or use --input-format text"
            yield Row(source, number, {"raw": line.rstrip("\r\n")}, problem=problem)
        else:
            yield row


def json_array(chunks: Iterator[str], source: Source) -> Iterator[Row]:
    """Parse one item at a time, so that the array is never in memory whole."""
    buffer = ""

    def read_more(at_least: int = 1) -> bool:
        nonlocal buffer
        before = len(buffer)
        while len(buffer) < before + at_least and (chunk := next(chunks, "")):
            buffer += chunk
        return len(buffer) > before

    def peek() -> str:
        nonlocal buffer
        while not (buffer := buffer.lstrip()) and read_more():
            pass
        return buffer[:1]

    def fault(number: int, what: str) -> InputError:
        return InputError(f"{place(source, number)}: {what}", "fix the file, or name its format with --input-format")

    if peek() == "{":
        raise InputError(f"{source.name}: one object, not a JSON array of rows", "pipe its rows in, as with jq .data")
    if peek() != "[":
        raise fault(1, f"not a JSON array, since it starts with {buffer[:20].strip()!r}" if buffer else "it is empty")
    buffer = buffer[1:]
    number = 0
    while peek() != "]":
        number += 1
        if not buffer:
            raise fault(number, "the array is cut short")
        if number > 1:
            if buffer[0] != ",":
                raise fault(number, "a comma is missing")
            buffer = buffer[1:]
            if peek() == "]":
                raise fault(number, "a comma follows the last row")
        while True:
            try:
                row, end = _parse_row(buffer, source, number)
                if end < len(buffer) or buffer[end - 1] in '}"' or not read_more():  # a number may continue
                    break
            except simplejson.JSONDecodeError:
                if len(buffer) > MAX_ROW:
                    raise too_long(f"{place(source, number)} is not valid JSON, or") from None
                # Doubling keeps the time linear for a row of many lines; a small row is tried again after every line.
                if not read_more(len(buffer) if len(buffer) > 4096 else 1):
                    raise fault(number, "not valid JSON, or cut short") from None
        buffer = buffer[end:]
        yield row
    buffer = buffer[1:]
    if peek():
        raise fault(number + 1, "there is more after the array's end")
