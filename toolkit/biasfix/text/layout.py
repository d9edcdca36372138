"""The lines of a text, and the layout that keeps two of them apart: blank lines, lists, headings and tables."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

_LINE = regex.compile(r"(?P<quotes>[ \t\u3000>]*+)(?P<body>[^\r\n]*+)(?:\r\n?|\n|\Z)")
_RULE = r"(?:[-=*_:|~][ \t]*+){3,}+$"
_STARTS_BLOCK = regex.compile(
    rf"""(?:[-*+]|\d{{1,3}}[.)]|\#{{1,6}}|\[[^\[\]]++\]:)(?:\s|$)  # a list item, a heading or a footnote
    |[•●▪·①-⑳]|[\d一二三四五六七八九十]{{1,3}}(?:、|[.．]\p{{Han}})|[(（]\d{{1,3}}[)）]  # other list items
    |\||```|~~~|{_RULE}""",
    regex.VERBOSE,
)
_ENDS_BLOCK = regex.compile(rf"^(?:\#{{1,6}}\s|\||```|~~~|{_RULE})| \| |\S\t++\S|(?:\S  |\\|<br ?/?>)$")
MARKUP = regex.compile(r"</?[A-Za-z][^<>]*+>|\]\([^()]*+\)|[*_`~\[\]]")
CLOSED = regex.compile(r"(?r)[.!?。！？…][\p{Pe}\p{Pf}\"']*+$")
STOP = regex.compile(r"[.!?](?:[\p{Pe}\p{Pf}\"']*+)(?:\s|$)|[。！？…]")
WIDE = regex.compile(r"[\p{Han}\u3000-\u303f\uff01-\uff60]")


@dataclass
class Line:
    start: int  # of its words, after the indentation and quote marks
    end: int
    indent: int
    depth: int  # of quotation
    raw: str
    text: str  # without markup


def starts_block(line: str, above: str) -> bool:
    """Whether the layout alone keeps a line apart from the one above it."""
    return is_apart(next(split_lines(above)), next(split_lines(line)))


def width(line: str) -> int:
    """The columns that it takes up."""
    return len(line) if line.isascii() else len(line) + len(WIDE.findall(line))


def split_lines(text: str) -> Iterator[Line]:
    for line in _LINE.finditer(text):
        start, raw = line.start("body"), line["body"]
        end, lead = start + len(raw.rstrip()), line["quotes"]
        yield Line(start, end, width(lead), lead.count(">"), raw, MARKUP.sub("", raw).strip())


def is_apart(above: Line, line: Line) -> bool:
    if not above.raw.strip() or not line.raw.strip() or line.depth > above.depth:
        return True
    return bool(_STARTS_BLOCK.match(line.raw) or _ENDS_BLOCK.search(above.raw))
