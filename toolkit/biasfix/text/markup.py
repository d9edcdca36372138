"""Finding Markdown, HTML and BBCode, and removing them while keeping the original's offsets."""

import html
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import regex

from biasfix.core.records import Edit
from biasfix.text.blocks import INLINE_ELEMENTS, PARAGRAPH, blocks
from biasfix.text.edits import apply_edits
from biasfix.text.links import mask_links
from biasfix.text.wrapping import soft_breaks, stands_for

Kind = Literal[
    "hidden",  # markup within a sentence
    "break",  # markup that ends a sentence
    "wrap",  # a line break within a sentence, with the indentation around it
    "entity",  # &amp;
    "fixed",  # code or a placeholder that is read as part of its sentence
    "code",  # a code block, which is judged separately
    "aside",  # an attribute's words or a link's title, which are judged separately
]


class Passage(NamedTuple):
    """A row of a document, with the block that is open at its start."""

    text: str
    open_block: str


@dataclass(frozen=True)
class Mark:
    start: int
    end: int
    kind: Kind


_MARKUP_CHARACTER = regex.compile(r"[<&`*_\[{|/\\$]|~~")
_VALUE = r"""(?:"[^"]*+"|'[^']*+'|[^\s"'<>]++)"""
_TOKEN = regex.compile(
    rf"""(?P<before>(?<!`)`{{1,3}}+)(?P<fixed>[^`\n]{{1,500}}|(?<=``)[^\n]{{1,200}}?)(?P<after>(?P=before))(?!`)  # `x`
    |(?P<before><(?P<element>code|kbd|samp|tt|var)\b[^<>]*+>)  # <code>x</code>
        (?P<fixed>[^<]{{1,500}})(?P<after></(?P=element)>)
    |(?P<fixed>\{{\{{[^{{}}\n]{{1,100}}\}}\}}|\$?\{{[A-Za-z_][A-Za-z0-9_.]{{0,40}}\}})  # {{name}}
    |(?P<tag></?(?P<name>[a-z][a-z0-9:-]*+)  # <p>, </p> or <a href="a.html">
        (?:\s*+|(?=[^<>=]*+=)(?:\s++(?P<key>[a-z_:@][a-z0-9_:.-]*+)(?P<value>(?:\s*+=\s*+{_VALUE})?))++\s*+)/?>
        |<[!?](?:doctype|xml)[^<>]*+>)  # <!DOCTYPE html>
    |(?P<entity>&(?:[a-z][a-z0-9]{{1,30}}|\#\d{{1,7}}|\#x[0-9a-f]{{1,6}});)  # &amp; &#32; or &#x20;
    |(?P<before>\[\^[\w-]{{1,30}}\]  # [^1]
        |\x1b\[[\d;]{{0,40}}m  # a terminal's colour code
        |\[/(?:[bius]|url|quote|color|size)\]|\[(?:[bius]|quote)\](?![(\[])  # [/b] or [b]
        |\[(?:url|quote|color|size)=[^\[\]\n]*+\])  # [color=red]""",
    regex.VERBOSE | regex.IGNORECASE,
)
_INLINE = regex.compile(INLINE_ELEMENTS, regex.IGNORECASE)
_LINKED = regex.compile(  # [text](a.html), ![text](a.png) or [text][1]
    r"(!?\[)[^\[\]\n]{0,500}(\](?:\((?:[^()\n]|\([^()\n]*+\)){1,2000}+\)|\[[A-Za-z0-9 _-]{0,50}\]))"
)
_EMPHASES = [  # *a*, **a**, ***a***, the same with _, and ~~a~~
    regex.compile(rf"(?<![{edge}\\{char}])({run})(?![\s{char}])[^\n{char}]{{1,500}}+(?<!\s)({run})(?![{edge}{char}])")
    for char, edge in (("*", r"\p{Latin}\d"), ("_", r"\p{L}\d@"), ("~", r"\p{Latin}\d"))
    for run in [f"[{char}]{{{times}}}" for times in ((2,) if char == "~" else (1, 2, 3))]
]
# The address at the start of a link's brackets: <a b.html>, a.html or 文件/页, before a "title" or the end.
_ADDRESS = regex.compile(r"""\s*+(?:<[^<>]*+>|(?:[!-~]++|(?=\S*[/#]|\S*\.[A-Za-z0-9])\S++)(?=\s++["'(]|\s*+$))""")
_LITERAL = regex.compile(
    r"""\[\[[^\[\]\n]{1,200}+\]\]|\[[\w -]{1,30}+\]  # [[Wiki page]], [ref] or [doge]
    |(?<![\w$])\$(?!\s)[^$\n]{1,100}+(?<!\s)\$(?!\w)  # $x + 1$
    |(?<![A-Za-z0-9_./\\~:-])(?:
        (?:(?:~|\.\.?)/|/[A-Za-z0-9_.-]++/|[A-Z]:\\)[A-Za-z0-9_./\\-]{0,200}[A-Za-z0-9/]  # ~/a, /opt/a or C:\a
        |[A-Za-z0-9_-]++/[A-Za-z0-9_./-]{1,200}\.[a-z]{1,4}(?![A-Za-z])  # docs/a.md
        |[A-Za-z0-9]++(?:_[A-Za-z0-9]++)++)  # snake_case""",
    regex.VERBOSE,
)
_VISIBLE_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label")  # attributes whose words reach a reader
_PROSE = regex.compile(r"""\s*+=\s*+["'](?=[^=]*+$).*?(?:\w \w|\p{Han})""", regex.DOTALL)  # ="two words"
_TABLE_ROW = regex.compile(r"(?m)^[ \t]*+\|.*")  # | a | table's | row |
_ON_ONE_LINE = str.maketrans("\r\n", "  ")
_BLANK = "\ufffc"  # replaces what is marked already


def marks(text: str, open_block: str = "") -> list[Mark]:
    """All the markup in the text, in order and never overlapping."""
    if not open_block and not _MARKUP_CHARACTER.search(text):
        return _wraps(text, is_prose=False)
    marked = [Mark(start, end, "code") for start, end in blocks(text, open_block)[0]]
    rest = _blanked(text, marked, "\n")
    marked += (wraps := _wraps(rest, is_prose=open_block == PARAGRAPH))
    rest = _blanked(rest, wraps, " ")
    marked += (new := [mark for token in _TOKEN.finditer(rest) for mark in _token_marks(token)])
    rest = _blanked(rest, new)
    rest = mask_links(_mark_pairs(rest, [_LINKED], marked))
    rest = _mark_pairs(rest, _EMPHASES, marked)
    marked += [Mark(*literal.span(), "fixed") for literal in _LITERAL.finditer(rest) if _BLANK not in literal[0]]
    for line in _TABLE_ROW.finditer(rest):
        marked += [Mark(*bar.span(), "break") for bar in regex.finditer(r"(?<!\\)\|", rest, 0, *line.span())]
    marked.sort(key=lambda mark: (mark.start, -mark.end))
    outermost: list[Mark] = []
    for mark in marked:
        if mark.end > mark.start and (not outermost or mark.start >= outermost[-1].end):
            outermost.append(mark)
    return outermost


def unwrapped(text: str, marked: list[Mark]) -> str:
    """The text with spaces in place of its soft line breaks. Offsets stay valid."""
    return _blanked(text, [mark for mark in marked if mark.kind == "wrap"], " ")


def _wraps(text: str, is_prose: bool) -> list[Mark]:
    return [Mark(start, end, "wrap") for start, end in soft_breaks(text, is_prose)]


def _mark_pairs(text: str, patterns: list[regex.Pattern[str]], marked: list[Mark]) -> str:
    """Add the patterns' marks to `marked`, and return the text with them blanked."""
    for pattern in patterns * 2:  # twice, for one pair inside another
        marked += (new := [mark for pair in pattern.finditer(text) for mark in _pair_marks(pair)])
        text = _blanked(text, new)
    return text


def _pair_marks(pair: regex.Match[str]) -> Iterator[Mark]:
    """Mark both ends of a link or an emphasis. Words after a link's address, or in its place, are still judged."""
    yield Mark(*pair.span(1), "hidden")
    start, end = pair.span(2)
    if pair[2].startswith("]("):
        address = _ADDRESS.match(inside := pair[2][2:-1])
        if inside[(skip := address.end() if address else 0) :].strip():
            yield Mark(start, start + 2 + skip, "hidden")
            yield Mark(start + 2 + skip, start := end - 1, "aside")
    yield Mark(start, end, "hidden")


def _token_marks(token: regex.Match[str]) -> Iterator[Mark]:
    if token["tag"]:
        kind: Kind = "hidden" if _INLINE.fullmatch(token["name"] or "") else "break"
        start = token.start()
        for key, value, end in zip(token.captures("key"), token.captures("value"), token.ends("value"), strict=True):
            visible = key.lower() in _VISIBLE_ATTRIBUTES or (key.lower() == "content" and _PROSE.match(value))
            if visible and value.endswith(("'", '"')):
                opening = end - len(value) + value.index(value[-1]) + 1
                yield Mark(start, opening, kind)
                yield Mark(opening, start := end - 1, "aside")
        yield Mark(start, token.end(), kind)
    elif token["entity"]:
        if len(html.unescape(token[0])) == 1:
            yield Mark(*token.span(), "entity")
    else:
        for group in filter(token.group, ("before", "fixed", "after")):
            yield Mark(*token.span(group), "fixed" if group == "fixed" else "hidden")


def _blanked(text: str, marked: list[Mark], blank: str = _BLANK) -> str:
    return apply_edits(text, (Edit(start=m.start, end=m.end, new=blank * (m.end - m.start)) for m in marked))


class PlainView:
    """`plain` is the text without markup. Its character i stands for the original's `starts[i]` to `ends[i]`.

    `wraps` are the ranges of `plain` that stand for soft line breaks: a space, or nothing in Chinese.
    """

    def __init__(self, text: str, marked: list[Mark]) -> None:
        parts, position = [], 0
        self.starts, self.ends = array("I"), array("I")
        self.wraps: list[tuple[int, int]] = []
        for mark in [*marked, Mark(len(text), len(text), "hidden")]:
            parts.append(text[position : mark.start])
            stop = mark.start
            if mark.kind == "fixed":
                parts.append(text[mark.start : (stop := mark.end)].translate(_ON_ONE_LINE))
            self.starts.extend(range(position, stop))
            self.ends.extend(range(position + 1, stop + 1))
            position = mark.end
            if mark.kind == "wrap" and self.wraps and self.wraps[-1][1] == len(self.starts):
                continue  # only markup lies between it and the break before
            if read := _reading(text, mark):
                parts.append(read)
                self.starts.append(mark.start)
                self.ends.append(mark.end)
            if mark.kind == "wrap":
                self.wraps.append((len(self.starts) - len(read), len(self.starts)))
        self.plain = "".join(parts)


def _reading(text: str, mark: Mark) -> str:
    """The one character, if any, that is read in place of the mark."""
    if mark.kind == "entity":
        return html.unescape(text[mark.start : mark.end])
    if mark.kind == "wrap":
        return stands_for(text, mark.start, mark.end)
    return "\n" if mark.kind in ("break", "code") else ""
