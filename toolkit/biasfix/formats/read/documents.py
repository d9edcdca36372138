"""Plain text, Markdown and HTML as rows. Each line records the code block that earlier lines left open."""

import re
from collections.abc import Iterator

from biasfix.formats.read.decoding import lines
from biasfix.formats.read.rows import HTML, MARKDOWN, Row, Source
from biasfix.text.blocks import ALL_CODE, blocks

_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s")
_KEY = re.compile(r"[\w-]+\s*[:=]")


def text_rows(chunks: Iterator[str], source: Source, suffix: str) -> Iterator[Row]:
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
