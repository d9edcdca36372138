"""A text's sentences as the models read them, each with its place among the original's markup."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from biasfix.text.markup import Mark, View, marks
from biasfix.text.sentences import sentences

_REACH = 2  # marks on either side of a sentence that an edit in it could disturb


@dataclass(frozen=True)
class MarkupContext:
    """A sentence among markup. Offsets count from the start of `raw`, a stretch of the original around it."""

    raw: str
    starts: tuple[int, ...]  # of each character of the sentence
    ends: tuple[int, ...]


@dataclass(frozen=True)
class Segment:
    start: int
    end: int
    text: str
    context: MarkupContext | None = None
    code: bool = False  # judged, so that nothing can hide in it, but never rewritten


def segments(text: str, open_block: str = "") -> list[Segment]:
    if not (found := marks(text, open_block)):
        return [Segment(start, end, text[start:end]) for start, end in sentences(text)]
    return sorted([*_prose(text, found), *_code(text, found)], key=lambda segment: segment.start)


def _code(text: str, found: list[Mark]) -> Iterator[Segment]:
    for mark in found:
        if mark.kind in ("code", "aside"):
            for start, end in sentences(block := text[mark.start : mark.end]):
                yield Segment(mark.start + start, mark.start + end, block[start:end], code=True)


def _prose(text: str, found: list[Mark]) -> Iterator[Segment]:
    view, starts, ends = View(text, found), [mark.start for mark in found], [mark.end for mark in found]
    for a, b in sentences(view.plain):
        start, end = view.starts[a], view.ends[b - 1]
        first, last = bisect_left(ends, start), bisect_right(starts, end)  # the marks in it, or right beside it
        setting = None
        if near := [mark for mark in found[first:last] if mark.kind != "code"]:
            around = [mark for mark in found[max(0, first - _REACH) : last + _REACH] if mark.kind == "hidden"] + near
            low = min(start, *(mark.start for mark in around if mark.start > start - 600 or mark in near))
            high = max(end, *(mark.end for mark in around if mark.end < end + 600 or mark in near))
            setting = MarkupContext(
                text[low:high],
                tuple(offset - low for offset in view.starts[a:b]),
                tuple(offset - low for offset in view.ends[a:b]),
            )
        yield Segment(start, end, view.plain[a:b], setting)
