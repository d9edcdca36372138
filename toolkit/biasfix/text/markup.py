"""Text as a reader sees it, without its Markdown, HTML or BBCode, and the way back to the original's offsets."""

import html
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import regex

from biasfix.text.blocks import ELEMENTS, blocks
from biasfix.text.normalization import LINK

Kind = Literal[
    "hidden",  # markup within a sentence
    "break",  # markup that ends one
    "entity",
    "fixed",  # code or a placeholder that is read as part of its sentence
    "code",  # a block, which is read apart
    "aside",  # an attribute's words or a link's title, which are read apart
]


class Passage(NamedTuple):
    """A line of a document, with the block of code that is open at its start."""

    text: str
    open_block: str


@dataclass(frozen=True)
class Mark:
    start: int
    end: int
    kind: Kind


_ANY = regex.compile(r"[<&`*_\[{|/\\$]|~~")
_VALUE = r"""(?:"[^"]*+"|'[^']*+'|[^\s"'<>]++)"""
_TOKEN = regex.compile(
    rf"""(?P<before>(?<!`)`{{1,3}}+)(?P<fixed>[^`\n]{{1,500}}|(?<=``)[^\n]{{1,200}}?)(?P<after>(?P=before))(?!`)
    |(?P<before><(?P<element>code|kbd|samp|tt|var)\b[^<>]*+>)(?P<fixed>[^<]{{1,500}})(?P<after></(?P=element)>)
    |(?P<fixed>\{{\{{[^{{}}\n]{{1,100}}\}}\}}|\$?\{{[A-Za-z_][A-Za-z0-9_.]{{0,40}}\}})
    |(?P<tag></?(?P<name>[a-z][a-z0-9:-]*+)
        (?:\s*+|(?=[^<>=]*+=)(?:\s++(?P<key>[a-z_:@][a-z0-9_:.-]*+)(?P<value>(?:\s*+=\s*+{_VALUE})?))++\s*+)/?>
        |<[!?](?:doctype|xml)[^<>]*+>)
    |(?P<entity>&(?:[a-z][a-z0-9]{{1,30}}|\#\d{{1,7}}|\#x[0-9a-f]{{1,6}});)
    |(?P<before>\[\^[\w-]{{1,30}}\]|\[/(?:[bius]|url|quote|color|size)\]|\[(?:[bius]|quote)\](?![(\[])
        |\[(?:url|quote|color|size)=[^\[\]\n]*+\])""",
    regex.VERBOSE | regex.IGNORECASE,
)
_INLINE = regex.compile(ELEMENTS, regex.IGNORECASE)
_LINKED = regex.compile(
    r"(!?\[)[^\[\]\n]{0,500}(\](?:\((?:[^()\n]|\([^()\n]*+\)){1,2000}+\)|\[[A-Za-z0-9 _-]{0,50}\]))"
)
_EMPHASES = [
    regex.compile(rf"(?<![{edge}\\{one}])({run})(?![\s{one}])[^\n{one}]{{1,500}}+(?<!\s)({run})(?![{edge}{one}])")
    for one, edge in (("*", r"\p{Latin}\d"), ("_", r"\p{L}\d@"), ("~", r"\p{Latin}\d"))
    for run in [f"[{one}]{{{times}}}" for times in ((2,) if one == "~" else (1, 2, 3))]
]
_ADDRESS = regex.compile(r"""\s*+(?:<[^<>]*+>|(?:[!-~]++|(?=\S*[/#]|\S*\.[A-Za-z0-9])\S++)(?=\s++["'(]|\s*+$))""")
_LITERAL = regex.compile(
    r"""\[\[[^\[\]\n]{1,200}+\]\]|\[[\w -]{1,30}+\]  # a wiki's link, a reference, an emoticon
    |(?<![\w$])\$(?!\s)[^$\n]{1,100}+(?<!\s)\$(?!\w)  # mathematics
    |(?<![A-Za-z0-9_./\\~:-])(?:
        (?:(?:~|\.\.?)/|/[A-Za-z0-9_.-]++/|[A-Z]:\\)[A-Za-z0-9_./\\-]{0,200}[A-Za-z0-9/]  # a path
        |[A-Za-z0-9_-]++/[A-Za-z0-9_./-]{1,200}\.[a-z]{1,4}(?![A-Za-z])
        |[A-Za-z0-9]++(?:_[A-Za-z0-9]++)++)  # a name in code""",
    regex.VERBOSE,
)
_SEEN = ("alt", "title", "placeholder", "aria-label")  # attributes whose words reach a reader
_PROSE = regex.compile(r"""\s*+=\s*+["'](?=[^=]*+$).*?(?:\w \w|\p{Han})""", regex.DOTALL)
_CELLS = regex.compile(r"(?m)^[ \t]*+\|.*")
_BLANK = "\ufffc"  # stands in for what is marked already


def marks(text: str, open_block: str = "") -> list[Mark]:
    """In order, and never overlapping."""
    if not open_block and not _ANY.search(text):
        return []
    found = [Mark(start, end, "code") for start, end in blocks(text, open_block)[0]]
    rest = _without(text, found, "\n")
    found += (new := [mark for token in _TOKEN.finditer(rest) for mark in _token(token)])
    rest = _without(rest, new)
    for pattern in (_LINKED, _LINKED, None, *_EMPHASES, *_EMPHASES):  # twice, for one inside another
        if pattern is None:
            rest = LINK.sub(lambda link: "0" * len(link[0]), rest)
            continue
        found += (new := [mark for pair in pattern.finditer(rest) for mark in _pair(pair)])
        rest = _without(rest, new)
    found += [Mark(*literal.span(), "fixed") for literal in _LITERAL.finditer(rest) if _BLANK not in literal[0]]
    for line in _CELLS.finditer(rest):
        found += [Mark(*bar.span(), "break") for bar in regex.finditer(r"(?<!\\)\|", rest, 0, *line.span())]
    found.sort(key=lambda mark: (mark.start, -mark.end))
    outermost: list[Mark] = []
    for mark in found:
        if mark.end > mark.start and (not outermost or mark.start >= outermost[-1].end):
            outermost.append(mark)
    return outermost


def _pair(pair: regex.Match[str]) -> Iterator[Mark]:
    """What follows a link's address, or stands in its place, is judged."""
    yield Mark(*pair.span(1), "hidden")
    start, end = pair.span(2)
    if pair[2].startswith("]("):
        address = _ADDRESS.match(inside := pair[2][2:-1])
        if inside[(skip := address.end() if address else 0) :].strip():
            yield Mark(start, start + 2 + skip, "hidden")
            yield Mark(start + 2 + skip, start := end - 1, "aside")
    yield Mark(start, end, "hidden")


def _token(token: regex.Match[str]) -> Iterator[Mark]:
    if token["tag"]:
        kind: Kind = "hidden" if _INLINE.fullmatch(token["name"] or "") else "break"
        start = token.start()
        for key, value, (_, end) in zip(
            token.captures("key"), token.captures("value"), token.spans("value"), strict=True
        ):
            seen = key.lower() in _SEEN or (key.lower() == "content" and _PROSE.match(value))
            if seen and value.endswith(("'", '"')):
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


def _without(text: str, found: list[Mark], blank: str = _BLANK) -> str:
    pieces, position = [], 0
    for mark in found:
        pieces += [text[position : mark.start], blank * (mark.end - mark.start)]
        position = mark.end
    return "".join(pieces) + text[position:]


class View:
    """`plain` is what is left to read. Its character i stands for the original's `starts[i]` to `ends[i]`."""

    def __init__(self, text: str, found: list[Mark]) -> None:
        pieces, position = [], 0
        self.starts, self.ends = array("I"), array("I")
        for mark in [*found, Mark(len(text), len(text), "hidden")]:
            stop = mark.end if mark.kind == "fixed" else mark.start
            pieces.append(text[position:stop])
            self.starts.extend(range(position, stop))
            self.ends.extend(range(position + 1, stop + 1))
            if mark.kind in ("entity", "break", "code"):
                pieces.append(html.unescape(text[mark.start : mark.end]) if mark.kind == "entity" else "\n")
                self.starts.append(mark.start)
                self.ends.append(mark.end)
            position = mark.end
        self.plain = "".join(pieces)
