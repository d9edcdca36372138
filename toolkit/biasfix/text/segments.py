"""A text's sentences as the models read them, each with its position in the original."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from biasfix.text.clauses import clauses
from biasfix.text.markup import Mark, PlainView, marks, unwrapped

_REACH = 2  # marks on either side of a sentence that an edit in it could disturb
_MAX_DISTANCE = 600  # characters; a mark that is further away is left out


@dataclass(frozen=True)
class MarkupContext:
    """The markup around a sentence. `raw` is that part of the original, unwrapped, and offsets count from its start."""

    raw: str
    starts: tuple[int, ...]  # of each character of the sentence
    ends: tuple[int, ...]
    wraps: tuple[tuple[int, int], ...] = ()  # the ranges of the sentence that stand for soft line breaks


@dataclass(frozen=True)
class Segment:
    start: int
    end: int
    text: str
    context: MarkupContext | None = None
    code: bool = False  # judged, so that nothing can hide in it, but never rewritten


def segments(text: str, open_block: str = "") -> list[Segment]:
    if not (marked := marks(text, open_block)):
        return [Segment(start, end, text[start:end]) for start, end in clauses(text)]
    return sorted([*_prose(text, marked), *_code(text, marked)], key=lambda segment: segment.start)


def _code(text: str, marked: list[Mark]) -> Iterator[Segment]:
    for mark in marked:
        if mark.kind in ("code", "aside"):
            for start, end in clauses(block := text[mark.start : mark.end]):
                yield Segment(mark.start + start, mark.start + end, block[start:end], code=True)


def _prose(text: str, marked: list[Mark]) -> Iterator[Segment]:
    view = PlainView(text, marked)
    text = unwrapped(text, marked)
    marked = [mark for mark in marked if mark.kind != "wrap"]
    starts, ends = [mark.start for mark in marked], [mark.end for mark in marked]
    for a, b in clauses(view.plain):
        start, end = view.starts[a], view.ends[b - 1]
        first, last = bisect_left(ends, start), bisect_right(starts, end)  # the marks in it, or right beside it
        context = None
        inside = view.wraps[bisect_right(view.wraps, (a, a + 1)) : bisect_left(view.wraps, (b, b))]
        if (near := [mark for mark in marked[first:last] if mark.kind != "code"]) or inside:
            around = [mark for mark in marked[max(0, first - _REACH) : last + _REACH] if mark.kind == "hidden"] + near
            low = min([start, *(mark.start for mark in around if mark.start > start - _MAX_DISTANCE or mark in near)])
            high = max([end, *(mark.end for mark in around if mark.end < end + _MAX_DISTANCE or mark in near)])
            lefts, rights = (tuple(offset - low for offset in side[a:b]) for side in (view.starts, view.ends))
            context = MarkupContext(text[low:high], lefts, rights, tuple((i - a, j - a) for i, j in inside))
        yield Segment(start, end, view.plain[a:b], context)
