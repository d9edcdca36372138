"""Bytes to text, a bounded piece at a time and without waiting for more than was sent."""

import codecs
import io
from collections.abc import Iterator
from typing import Any

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_ROW
from biasfix.formats.read.rows import Source

_PIECE = 1 << 16
# Bad bytes become a lone surrogate, which no codec yields, so that the lines before them are still delivered.
_BAD = "\udcff"
codecs.register_error("biasfix", lambda error: (_BAD, getattr(error, "end", 0)))


def pieces(binary: "io.BufferedReader[Any]", source: Source) -> Iterator[str]:
    """Lines with their endings; a long line comes in several pieces."""
    stream = io.TextIOWrapper(binary, source.encoding, "biasfix", newline="")
    line, first = 1, True
    while piece := stream.readline(_PIECE):
        if first and piece.startswith("\ufeff"):
            source.bom, piece = True, piece[1:]
        if _BAD in piece:
            raise InputError(
                f"{source.name}, line {line}: not {source.encoding} text, or cut in mid-character; "
                "name its encoding with --encoding (gb18030, big5, utf-16-le, cp1252, ...)"
            )
        line, first = line + piece.endswith(("\n", "\r")), False
        if piece:
            yield piece


def lines(parts: Iterator[str], source: Source) -> Iterator[str]:
    number, held = 1, ""
    for piece in parts:
        if held.endswith("\r") and piece != "\n":
            yield held
            number, held = number + 1, ""
        held += piece
        if len(held) > MAX_ROW:
            raise too_long(f"{source.name}, line {number}:")
        # A full piece may end between the halves of a CRLF.
        if piece.endswith("\n") or (piece.endswith("\r") and len(piece) < _PIECE):
            yield held
            number, held = number + 1, ""
    if held:
        yield held


def too_long(subject: str) -> InputError:
    """The error for a row over the size limit. `subject` starts the message, as in "a.csv, line 3:"."""
    return InputError(f"{subject} longer than the limit of 1 MB", "split it into shorter rows")
