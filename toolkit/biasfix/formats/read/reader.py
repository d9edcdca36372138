"""Rows from a file or standard input, in whichever format it has."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from biasfix.core.errors import InputError
from biasfix.formats.read.csv_rows import csv_rows
from biasfix.formats.read.documents import text_rows
from biasfix.formats.read.encodings import encoding_of
from biasfix.formats.read.fields import DEFAULT_FIELDS, MissingFieldError, find_field, is_misread_gbk, with_text
from biasfix.formats.read.json_rows import json_array, json_lines
from biasfix.formats.read.opening import OpenFile, opened
from biasfix.formats.read.rows import SUFFIXES, Format, Row, Source, suffix_of
from biasfix.formats.read.stream import pieces

_ARRAY = re.compile(r'\s*\[\s*(?:\{\s*(?:"|$)|"(?:[^"\\]|\\.)*+"\s*(?:,|\]\s*$|$)|\]?\s*$)')
_OBJECT = re.compile(r'\s*\{\s*(?:"(?:[^"\\]|\\.)*+"\s*:|\}\s*$)')
_CONTAINERS = (Format.XLSX, Format.PARQUET)


def read(
    path: Path, source: Source, form: Format | None = None, field: str | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """Stream the rows of `path`, each with its text, noting in `source` how the file is laid out."""
    wanted = (field,) if field else DEFAULT_FIELDS
    for row in with_text(read_rows(path, source, form, wanted, encoding), wanted):
        assumed = encoding is None and source.encoding == "utf-8" and not source.bom
        if assumed and row.text and source.format not in _CONTAINERS and is_misread_gbk(row.text):
            row.problem = "looks like GBK, not UTF-8; say which with --encoding gb18030 or --encoding utf-8"
        yield row


def read_rows(
    path: Path, source: Source, form: Format | None, wanted: tuple[str, ...], encoding: str | None
) -> Iterator[Row]:
    """The rows' fields alone. `wanted` holds the names that the text's field may have."""
    with opened(path, source) as file:
        named = form or SUFFIXES.get(suffix_of(path))
        if file.container:
            source.format = file.container
            yield from _contained(file, source, wanted)
            return
        if named in _CONTAINERS:
            raise InputError(f"{source.name}: empty, or not really {named}; name its format with --input-format")
        source.encoding = encoding_of(path, file.binary, source, encoding)
        parts = file.counted(pieces(file.binary, source), source.encoding)
        for row in _streamed(parts, source, form, wanted, suffix_of(path)):
            row.progress = file.progress
            yield row


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole text file, decompressed and decoded as any other input is, without its byte order mark."""
    source = Source(str(path))
    with opened(path, source) as file:
        source.encoding = encoding_of(path, file.binary, source, encoding)
        return "".join(pieces(file.binary, source))


def _contained(file: OpenFile, source: Source, wanted: tuple[str, ...]) -> Iterator[Row]:
    with file.seekable(source) as whole:
        if source.format is Format.XLSX:
            from biasfix.formats.read.xlsx_rows import xlsx_rows

            yield from xlsx_rows(whole, source, wanted)
        else:
            from biasfix.formats.read.parquet_rows import parquet_rows

            yield from parquet_rows(whole, source)


def _streamed(
    parts: Iterator[str], source: Source, form: Format | None, wanted: tuple[str, ...], suffix: str
) -> Iterator[Row]:
    first = next(parts, "")
    parts = chain([first] if first else [], parts)
    headings = re.split("\t" if wanted == DEFAULT_FIELDS else "[\t,;|]", first)
    headed = len(headings) > 1 and find_field([heading.strip('"\r\n') for heading in headings], wanted) is not None
    tabular = "text" not in wanted or source.separator is not None or headed
    source.format = form or _guess(suffix, first, tabular)
    match source.format:
        case Format.JSONL:
            yield from json_lines(parts, source)
        case Format.JSON:
            yield from json_array(parts, source)
        case Format.CSV | Format.TSV:
            yield from csv_rows(parts, source, wanted)
        case _:
            if first and "text" not in wanted:
                message = f"{source.name}: read as plain lines, which have no columns for {source.field_option}"
                raise MissingFieldError(message, "add --input-format csv")
            guessed = form is None and suffix not in SUFFIXES
            for row in text_rows(parts, source, suffix):
                if (
                    guessed
                    and not row.open_block
                    and _OBJECT.match(text := row.fields["text"])
                    and text.rstrip()[-1] == "}"
                ):
                    row.problem = "JSON among plain lines; say which they are with --input-format jsonl or text"
                yield row


def _guess(suffix: str, first: str, tabular: bool) -> Format:
    """By the file's name, or else by its first line."""
    named = SUFFIXES.get(suffix)
    seen = Format.JSONL if _OBJECT.match(first) else Format.JSON if _ARRAY.match(first) and first.strip() else None
    if seen and named in (None, Format.JSON, Format.JSONL):  # each is often saved under the other's name
        return seen
    if tabular and suffix in ("", ".txt"):  # a pipe, or Excel's "Unicode text"
        return Format.CSV
    return named or Format.TEXT
