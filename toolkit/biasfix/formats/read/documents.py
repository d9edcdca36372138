"""Plain lines, each told which block of code the lines before it left open."""

import re
from collections.abc import Iterator

from biasfix.formats.read.rows import HTML, MARKDOWN, Row, Source
from biasfix.formats.read.stream import lines
from biasfix.text.blocks import ALL_CODE, blocks

_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s")
_KEY = re.compile(r"[\w-]+\s*[:=]")


def text_rows(parts: Iterator[str], source: Source, suffix: str) -> Iterator[Row]:
    """A fence counts in any text. An open tag carries over only in a document, since lines may be unrelated posts."""
    markdown, within = _Markdown() if suffix in MARKDOWN else None, ""
    since = 0
    for number, line in enumerate(lines(parts, source), 1):
        text = line.rstrip("\r\n")
        row = Row(source, number, {"text": text}, ending=line[len(text) :], open_block=within)
        if markdown and not within and markdown.is_code(number, text):
            row.open_block = ALL_CODE
        else:
            within = blocks(text, within)[1]
            if suffix not in (*MARKDOWN, *HTML) and not within.startswith(("`", "~")):
                within = ""
            since = since if row.open_block else number
        yield row
    if within and since < number:
        source.note(f"line {since} opens a block of code that is never closed; code is judged, but not rewritten")


class _Markdown:
    """Front matter, and code that is marked by its indentation alone."""

    def __init__(self) -> None:
        self._matter, self._in_list, self._may_open = "", False, True

    def is_code(self, number: int, text: str) -> bool:
        if number == 1 and text.strip() in ("---", "+++"):
            self._matter = text.strip()
            return True
        if self._matter and (number > 2 or _KEY.match(text) or text.startswith("#")):
            self._matter = "" if text.strip() == self._matter else self._matter
            return True
        self._matter = ""
        if not text.strip():
            self._may_open = True
            return False
        indent = len(wide := text.expandtabs(4)) - len(wide.lstrip(" "))
        if self._may_open and indent >= (8 if self._in_list else 4) and not (self._in_list and _ITEM.match(text)):
            return True
        self._in_list = bool(_ITEM.match(text)) or (self._in_list and (indent > 0 or not self._may_open))
        self._may_open = text.startswith("#")
        return False
