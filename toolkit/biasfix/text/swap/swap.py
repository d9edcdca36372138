"""Swapping the genders in a whole text, around its markup, links and code."""

from dataclasses import dataclass

from biasfix.core.errors import BiasfixError
from biasfix.text.edits import apply_edits
from biasfix.text.language import language
from biasfix.text.markup import View, marks
from biasfix.text.normalization import HAN, LINK
from biasfix.text.sentences import sentences
from biasfix.text.swap.chinese import chinese_swaps
from biasfix.text.swap.english import english_swaps
from biasfix.text.swap.words import FEMALE, MALE, Swap


@dataclass(frozen=True)
class Swaps:
    swaps: list[Swap]
    has_other_language: bool  # a sentence in another language was left alone


def find_swaps(text: str, open_block: str = "") -> Swaps:
    marked = marks(text, open_block)
    view = View(text, marked)
    kept = {place for mark in marked if mark.kind == "fixed" for place in range(mark.start, mark.end)}
    plain = LINK.sub(lambda link: "0" * len(link[0]), view.plain)
    found, foreign = [], False
    for offset, stop in sentences(plain):
        sentence = plain[offset:stop]
        if language(sentence) not in ("en", "zh", None):  # the French son, the German man
            foreign = True
            continue
        for own in sorted([*english_swaps(sentence), *(chinese_swaps(sentence) if HAN.search(sentence) else ())]):
            start, end = view.starts[offset + own.start], view.ends[offset + own.end - 1]
            if end - start == own.end - own.start and start not in kept:
                found.append(own._replace(start=start, end=end))
    return Swaps(found, foreign)


def gender_mentioned(text: str) -> str | None:
    """By the words that a swap would change. None if there are none, or some of each."""
    groups = frozenset(own.group for own in find_swaps(text).swaps)
    return {frozenset([FEMALE]): "women", frozenset([MALE]): "men"}.get(groups)


def swap(text: str) -> str:
    """The text with male and female words exchanged, in English and Chinese."""
    if not isinstance(text, str):
        raise BiasfixError(f"swap takes one string, not {type(text).__name__}")
    return apply_edits(text, find_swaps(text).swaps)
