"""Blocks of code in Markdown and HTML: fences, scripts, styles, comments, and tags that run past a line."""

import regex

ALL_CODE = "all"  # an `open_block` that marks one whole line as code, such as an indented one
PARAGRAPH = "paragraph"  # an `open_block` that marks a text as wrapped prose, with no code open
INLINE_ELEMENTS = (
    "a|abbr|b|bdi|bdo|big|cite|code|del|dfn|em|font|i|img|ins|kbd|mark|q|s|samp|small|span|strike|strong|sub|sup|time"
    "|tt|u|var|wbr"
)
_BLOCK_ELEMENTS = "div|p|meta|link|input|button|svg|path|iframe|table|t[dhr]|[ou]l|li|h[1-6]|section|form|video|source"
_OPENER = regex.compile(
    rf"""^[ \t>]*+(?:(?:[-*+]|\d{{1,9}}[.)])[ \t]++)?  # a fence may follow "> " or "1. "
        (?P<fence>`{{3,}}+(?![^`\n]*+`)|~{{3,}}+(?=[ \t]*+[a-z0-9_+-]*+\s*?$))  # ```python or ~~~
    |(?P<tag><!--|<(?:script|style|pre|textarea)(?=[\s>]|\Z)|<code(?=[\s>])(?![^\n]{{0,500}}?</code>))  # <script>
    |(?P<cut><(?:{INLINE_ELEMENTS}|{_BLOCK_ELEMENTS}|[a-z][\w:-]*+(?=\s++[\w:-]++=["']))  # <img src="a.png"
        (?:\s++[\w:-]++(?:=(?:"[^"]*+"|'[^']*+'))?)*+\s*+\Z)  # and the text ends inside the tag
    |`[^`\n]{{1,500}}`  # `<script>`, which opens nothing""",
    regex.VERBOSE | regex.IGNORECASE | regex.MULTILINE,
)


def blocks(text: str, open_block: str = "") -> tuple[list[tuple[int, int]], str]:
    """The blocks' spans, and the opener of a block left open at the end. `open_block` is one open at the start."""
    if open_block == ALL_CODE:
        return [(0, len(text))], ""
    spans: list[tuple[int, int]] = []
    start = position = 0
    open_block = open_block.removeprefix(PARAGRAPH)
    while True:
        if open_block:
            if (closer := _closer(open_block).search(text, position)) is None:
                return [*spans, (start, len(text))], open_block
            spans.append((start, position := closer.end()))
        while (opener := _OPENER.search(text, position)) and not opener.lastgroup:  # a tag quoted as inline code
            position = opener.end()
        if not opener:
            return spans, ""
        start, position = opener.start(opener.lastgroup or 0), opener.end()
        open_block = "<" if opener["cut"] else (opener["fence"] or opener["tag"]).lower()[:100]


def _closer(opener: str) -> regex.Pattern[str]:
    if opener[0] in "`~":
        return regex.compile(rf"(?m)^[ \t>]*+{opener}{opener[0]}*+[ \t]*+\r?$")
    return regex.compile({"<": ">", "<!--": "-->"}.get(opener, rf"(?i)</{opener[1:]}\s*>"))
