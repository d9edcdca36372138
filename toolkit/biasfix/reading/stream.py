"""Bytes to text, a bounded piece at a time and without waiting for more than was sent."""

import codecs
import io
from collections.abc import Iterator
from typing import Any

from biasfix.errors import BiasfixError
from biasfix.reading.rows import MAX_ROW, Source

_PIECE = 1 << 16
# Bad bytes become a lone surrogate, which no codec yields, so that the lines before them are still delivered.
_BAD = "\udcff"
codecs.register_error("biasfix", lambda error: (_BAD, getattr(error, "end", 0)))

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_WITHOUT_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


def pieces(binary: "io.BufferedReader[Any]", source: Source, encoding: str | None) -> Iterator[str]:
    """Lines with their endings; a long line comes in several pieces. Notes the encoding in `source`."""
    head = binary.peek(4)
    named = next((name for bom, name in _BOMS.items() if head.startswith(bom)), encoding or "utf-8")
    try:
        "".encode(named)
    except LookupError as error:
        raise BiasfixError(f"--encoding {named}: unknown; try utf-8, gb18030, big5, utf-16 or cp1252") from error
    source.encoding = _WITHOUT_BOM.get(codecs.lookup(named).name, named)
    stream = io.TextIOWrapper(binary, source.encoding, "biasfix", newline="")
    line, first = 1, True
    while piece := stream.readline(_PIECE):
        if first and piece.startswith("\ufeff"):
            source.bom, piece = True, piece[1:]
        if _BAD in piece or (first and encoding is None and named == "utf-8" and _looks_wide(head)):
            raise BiasfixError(
                f"{source.name}, line {line}: not {source.encoding} text, or cut in mid-character; "
                "name its encoding with --encoding (gb18030, big5, utf-16-le, cp1252, ...)"
            )
        line, first = line + piece.endswith(("\n", "\r")), False
        if piece:
            yield piece


def _looks_wide(head: bytes) -> bool:
    """UTF-16 without a byte order mark is often valid UTF-8, with a NUL in each line end and each Latin letter."""
    return head.count(0) > len(head) / 4 or head.endswith(b"\n\0")


def lines(parts: Iterator[str], source: Source) -> Iterator[str]:
    number, held = 1, ""
    for piece in parts:
        if held.endswith("\r") and piece != "\n":
            yield held
            number, held = number + 1, ""
        held += piece
        if len(held) > MAX_ROW:
            raise too_long(f"{source.name}, line {number}")
        # A full piece may end between the halves of a CRLF.
        if piece.endswith("\n") or (piece.endswith("\r") and len(piece) < _PIECE):
            yield held
            number, held = number + 1, ""
    if held:
        yield held


def too_long(place: str) -> BiasfixError:
    return BiasfixError(f"{place}: longer than the limit of 1 MB; split it into shorter rows")
