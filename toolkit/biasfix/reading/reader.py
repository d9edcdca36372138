"""Rows from a file or standard input, in whichever format it has."""

import io
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from biasfix.errors import BiasfixError
from biasfix.reading.csv_rows import csv_rows
from biasfix.reading.fields import DEFAULT_FIELDS, is_misread_gbk, with_text
from biasfix.reading.json_rows import json_array, json_lines
from biasfix.reading.rows import SUFFIXES, Format, Row, Source
from biasfix.reading.stream import lines, pieces

STDIN = Path("-")
_ARRAY = re.compile(r'\s*\[\s*(?:\{\s*(?:"|$)|"(?:[^"\\]|\\.)*+"\s*(?:,|\]\s*$|$)|\]?\s*$)')
_OBJECT = re.compile(r'\s*\{\s*(?:"(?:[^"\\]|\\.)*+"\s*:|\}\s*$)')


def read(
    path: Path, source: Source, form: Format | None = None, field: str | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """Stream the rows of `path`, each with its text, noting in `source` how the file is laid out."""
    wanted = (field,) if field else DEFAULT_FIELDS
    for row in with_text(read_rows(path, source, form, wanted, encoding), wanted):
        if encoding is None and not source.bom and row.text and is_misread_gbk(row.text):
            row.problem = "looks like GBK, not UTF-8; say which with --encoding gb18030 or --encoding utf-8"
        yield row


def read_rows(
    path: Path, source: Source, form: Format | None, wanted: tuple[str, ...], encoding: str | None
) -> Iterator[Row]:
    """The rows' fields alone. `wanted` holds the names that the text's field may have."""
    try:
        # Standard input gets a reader of its own: a thread left waiting on sys.stdin would abort Python's exit.
        raw = io.FileIO(sys.stdin.fileno(), closefd=False) if path == STDIN else io.FileIO(path)
        with io.BufferedReader(raw) as binary:
            parts = pieces(binary, source, encoding)
            first = next(parts, "")
            source.format = form or _guess(path, first)
            if first and source.format is Format.TEXT and "text" not in wanted:
                raise BiasfixError(f"{source.name}: read as plain lines, which have no --field; add --input-format csv")
            guessed = form is None and path.suffix.lower() not in SUFFIXES and source.format is Format.TEXT
            for row in _rows(chain([first] if first else [], parts), source, wanted):
                if guessed and _OBJECT.match(row.fields["text"]) and row.fields["text"].rstrip().endswith("}"):
                    row.problem = "JSON among plain lines; say which they are with --input-format jsonl or text"
                yield row
    except OSError as error:
        raise BiasfixError(f"{source.name}: {error.strerror}; give a file that can be read") from error


def _rows(parts: Iterator[str], source: Source, wanted: tuple[str, ...]) -> Iterator[Row]:
    match source.format:
        case Format.JSONL:
            yield from json_lines(parts, source)
        case Format.JSON:
            yield from json_array(parts, source)
        case Format.CSV:
            yield from csv_rows(parts, source, wanted)
        case Format.TEXT:
            for number, line in enumerate(lines(parts, source), 1):
                text = line.rstrip("\r\n")
                yield Row(source, number, {"text": text}, ending=line[len(text) :])


def _guess(path: Path, first: str) -> Format:
    """By the file's name, or else by its first line."""
    named = SUFFIXES.get(path.suffix.lower())
    if named is Format.JSON and _OBJECT.match(first):  # JSON Lines are often saved as .json
        return Format.JSONL
    return named or (Format.JSONL if _OBJECT.match(first) else Format.JSON if _ARRAY.match(first) else Format.TEXT)
