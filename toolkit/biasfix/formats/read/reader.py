"""Reading rows from a file or standard input, in any format."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from biasfix.core.arguments import as_list
from biasfix.core.errors import InputError
from biasfix.formats.read.csv_rows import csv_rows
from biasfix.formats.read.decoding import choose_encoding, decode
from biasfix.formats.read.documents import text_rows
from biasfix.formats.read.fields import DEFAULT_FIELDS, MissingFieldError, find_field, with_texts
from biasfix.formats.read.json_rows import json_array, json_lines
from biasfix.formats.read.opening import opened
from biasfix.formats.read.rows import SUFFIXES, Format, Row, Source, suffix_of

# The first line of JSON, such as [{"id": 1 or ["a", for an array, and {"id": for an object.
_ARRAY = re.compile(r'\s*\[\s*(?:\{\s*(?:"|$)|"(?:[^"\\]|\\.)*+"\s*(?:,|\]\s*$|$)|\]?\s*$)')
_OBJECT = re.compile(r'\s*\{\s*(?:"(?:[^"\\]|\\.)*+"\s*:|\}\s*$)')


def read(
    path: Path,
    source: Source,
    form: Format | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
) -> Iterator[Row]:
    """Stream the rows of `path`, each with its text, and record the file's layout in `source`."""
    names = as_list(field or None)
    wanted = tuple(names[:1]) or DEFAULT_FIELDS + source.field_named_in
    return with_texts(read_rows(path, source, form, wanted, encoding), names)


def read_rows(
    path: Path, source: Source, form: Format | None, wanted: tuple[str, ...], encoding: str | None
) -> Iterator[Row]:
    """Stream the rows without setting their `text`. A table's header is the row that has one of the `wanted` names."""
    suffix = suffix_of(path)
    with opened(path, source) as file:
        if file.container:
            source.format = file.container
            with file.seekable(source) as binary:
                if source.format is Format.XLSX:
                    from biasfix.formats.read.xlsx_rows import xlsx_rows

                    yield from xlsx_rows(binary, source, wanted)
                else:
                    from biasfix.formats.read.parquet_rows import parquet_rows

                    yield from parquet_rows(binary, source)
            return
        if (expected := form or SUFFIXES.get(suffix)) in (Format.XLSX, Format.PARQUET):
            raise InputError(f"{source.name}: empty, or not really {expected}", "name its format with --input-format")
        source.encoding = choose_encoding(path, file.binary.peek(4), source, encoding)
        chunks = file.counted(decode(file.binary, source), source.encoding)
        for row in _parse_text(chunks, source, form, wanted, suffix):
            row.progress = file.progress
            yield row


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole text file, decompressed and decoded as any other input is, without its byte order mark."""
    source = Source(str(path))
    with opened(path, source) as file:
        source.encoding = choose_encoding(path, file.binary.peek(4), source, encoding)
        return "".join(decode(file.binary, source))


def _parse_text(
    chunks: Iterator[str], source: Source, form: Format | None, wanted: tuple[str, ...], suffix: str
) -> Iterator[Row]:
    first = next(chunks, "")
    chunks = chain([first] if first else [], chunks)
    source.format = form or _guess_format(first, source, wanted, suffix)
    if source.format is Format.JSONL:
        yield from json_lines(chunks, source)
    elif source.format is Format.JSON:
        yield from json_array(chunks, source)
    elif source.format is not Format.TEXT:
        yield from csv_rows(chunks, source, wanted)
    elif first and "text" not in wanted:
        message = f"{source.name}: read as plain lines, which have no columns for {source.field_option}"
        raise MissingFieldError(message, "add --input-format csv")
    else:
        guessed = form is None and suffix not in SUFFIXES
        for row in text_rows(chunks, source, suffix):
            text = row.fields["text"]
            if guessed and not row.open_block and _OBJECT.match(text) and text.rstrip().endswith("}"):
                row.problem = "JSON among plain lines; say which they are with --input-format jsonl or text"
            yield row


def _guess_format(first: str, source: Source, wanted: tuple[str, ...], suffix: str) -> Format:
    """Tell the format from the file's ending and its first line."""
    by_name = SUFFIXES.get(suffix)
    if by_name in (None, Format.JSON, Format.JSONL):  # each of these two is often saved under the other's name
        if _OBJECT.match(first):
            return Format.JSONL
        if _ARRAY.match(first):
            return Format.JSON
    if suffix in ("", ".txt"):  # a pipe, or Excel's "Unicode text", may hold a table
        cells = [cell.strip('"\r\n') for cell in re.split("\t" if wanted == DEFAULT_FIELDS else "[\t,;|]", first)]
        if "text" not in wanted or source.separator or (len(cells) > 1 and find_field(cells, wanted)):
            return Format.CSV
    return by_name or Format.TEXT
