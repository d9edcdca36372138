"""Plain text, Markdown and HTML as rows. Each row records the code block that earlier ones left open."""

import re
from collections.abc import Iterator
from dataclasses import replace

from biasfix.core.errors import InputError
from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.decoding import lines
from biasfix.formats.read.rows import HTML, MARKDOWN, Row, Source
from biasfix.text.blocks import ALL_CODE, PARAGRAPH, blocks
from biasfix.text.layout import starts_block

_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s")
_KEY = re.compile(r"[\w-]+\s*[:=]")
_BLOCK_TAG = r"(?:p|div|li|[ou]l|h[1-6]|t[dhr]|table|d[dlt]|blockquote|section|article|body|head|html|title)\b"
_OPENS_ELEMENT = re.compile(rf"\s*<{_BLOCK_TAG}", re.IGNORECASE)
_CLOSES_ELEMENT = re.compile(rf"</{_BLOCK_TAG}>$", re.IGNORECASE)
_LONG_PARAGRAPH = 10_000  # characters; a longer one ends at the next line that ends a sentence


def text_rows(chunks: Iterator[str], source: Source, suffix: str) -> Iterator[Row]:
    """A row is a paragraph in Markdown and HTML, and a line in other text, unless `source.paragraphs` says which."""
    rows = _line_rows(chunks, source, suffix)
    by_paragraph = suffix in (*MARKDOWN, *HTML) if source.paragraphs is None else source.paragraphs
    return _paragraphs(rows) if by_paragraph else rows


def _line_rows(chunks: Iterator[str], source: Source, suffix: str) -> Iterator[Row]:
    """A ``` fence stays open in any text. A tag does so only in a document, since lines may be unrelated posts."""
    markdown = _Markdown() if suffix in MARKDOWN else None
    open_block = ""
    opened_at = 0
    for number, line in enumerate(lines(chunks, source), 1):
        text = line.rstrip("\r\n")
        row = Row(source, number, {"text": text}, ending=line[len(text) :], open_block=open_block)
        if markdown and not open_block and markdown.is_code(number, text):
            row.open_block = ALL_CODE
        else:
            open_block = blocks(text, open_block)[1]
            if suffix not in (*MARKDOWN, *HTML) and not open_block.startswith(("`", "~")):
                open_block = ""
            opened_at = opened_at if row.open_block else number
        yield row
    if open_block and opened_at < number:
        source.note(f"line {opened_at} opens a block of code that is never closed; code is judged, but not rewritten")


def _paragraphs(rows: Iterator[Row]) -> Iterator[Row]:
    """Join the lines of each paragraph or list item. A blank line, a heading and a line of code stay single rows."""
    held: list[Row] = []
    length = 0
    try:
        for row in rows:
            text = row.fields["text"]
            if held and not _continues(held[-1].fields["text"], row, length):
                yield _joined(held)
                held, length = [], 0
            held.append(row)
            length += len(text) + 2
            if not text.strip() or (row.open_block and len(held) == 1):  # a pipe is answered without waiting
                yield _joined(held)
                held, length = [], 0
    except InputError:
        yield from [_joined(held)] if held else []
        raise
    yield from [_joined(held)] if held else []


def _continues(above: str, row: Row, length: int) -> bool:
    text = row.fields["text"]
    if length + len(text) > MAX_TEXT // 4 or (length > _LONG_PARAGRAPH and above.endswith(tuple(".!?。！？"))):
        return False
    if row.open_block:  # of all blocks, only a tag that runs past its line can lie within a sentence
        return row.open_block == "<"
    return not (starts_block(text, above) or _OPENS_ELEMENT.match(text) or _CLOSES_ELEMENT.search(above.rstrip()))


def _joined(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    text = "".join(row.fields["text"] + row.ending for row in rows[:-1]) + rows[-1].fields["text"]
    return replace(rows[0], fields={"text": text}, ending=rows[-1].ending, open_block=PARAGRAPH)


class _Markdown:
    """Recognises front matter, and code that is marked only by its indentation."""

    def __init__(self) -> None:
        self._front_matter = ""  # the line that will close the front matter, while inside it
        self._in_list = False
        self._code_may_start = True  # indented code cannot start inside a paragraph

    def is_code(self, number: int, text: str) -> bool:
        if number == 1 and text.strip() in ("---", "+++"):
            self._front_matter = text.strip()
            return True
        if self._front_matter and (number > 2 or _KEY.match(text) or text.startswith("#")):
            self._front_matter = "" if text.strip() == self._front_matter else self._front_matter
            return True
        self._front_matter = ""
        if not text.strip():
            self._code_may_start = True
            return False
        indent = len(expanded := text.expandtabs(4)) - len(expanded.lstrip(" "))
        is_item = bool(_LIST_ITEM.match(text))
        if self._code_may_start and indent >= (8 if self._in_list else 4) and not (self._in_list and is_item):
            return True
        self._in_list = is_item or (self._in_list and (indent > 0 or not self._code_may_start))
        self._code_may_start = text.startswith("#")
        return False
