"""Swapping the genders in a whole text, around its markup, links and code."""

from dataclasses import dataclass

from biasfix.core.errors import UsageError
from biasfix.text.edits import apply_edits
from biasfix.text.language import language
from biasfix.text.links import mask_links
from biasfix.text.markup import PlainView, marks
from biasfix.text.normalization import HAN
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
    view = PlainView(text, marked)
    protected = {index for mark in marked if mark.kind == "fixed" for index in range(mark.start, mark.end)}
    plain = mask_links(view.plain)
    swaps = []
    has_other_language = False
    for offset, stop in sentences(plain):
        sentence = plain[offset:stop]
        if language(sentence) not in ("en", "zh", None):  # French has the word "son", and German has "man"
            has_other_language = True
            continue
        for edit in sorted([*english_swaps(sentence), *(chinese_swaps(sentence) if HAN.search(sentence) else ())]):
            start, end = view.starts[offset + edit.start], view.ends[offset + edit.end - 1]
            old = sentence[edit.start : edit.end]
            if text[start:end] == old and start not in protected:
                swaps.append(edit._replace(start=start, end=end))
            elif "".join(text[start:end].split()) == old and len(old) == len(edit.new):  # 女⏎人
                changed = (index for index in range(len(old)) if old[index] != edit.new[index])
                places = ((view.starts[offset + edit.start + index], edit.new[index]) for index in changed)
                swaps += [Swap(place, place + 1, new, edit.group) for place, new in places]
    return Swaps(swaps, has_other_language)


def gender_mentioned(text: str) -> str | None:
    """Which of "women" and "men" the gendered words refer to. None if there are no such words, or some of each."""
    groups = frozenset(edit.group for edit in find_swaps(text).swaps)
    return {frozenset([FEMALE]): "women", frozenset([MALE]): "men"}.get(groups)


def swap(text: str) -> str:
    """The text with male and female words exchanged, in English and Chinese."""
    if not isinstance(text, str):
        raise UsageError(f"swap takes one string, not {type(text).__name__}")
    return apply_edits(text, find_swaps(text).swaps)
