"""From a rewritten sentence to edits of the original, which leave its markup and its wrapping alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

import regex

from biasfix.core.records import Edit
from biasfix.moderation.detect.analysis import Sentence
from biasfix.text.edits import apply_edits
from biasfix.text.markup import marks
from biasfix.text.segments import MarkupContext

_TOKEN = regex.compile(r"[\p{Latin}\d]+(?:['’]\p{Latin}+)*|.", regex.DOTALL)
_SYNTAX = regex.compile(r"[<>&`*_|\[\]{}\\]")
# Where a line may end, by the length of the break in the sentence. A line that starts with a letter opens no list.
_LINE_END = (regex.compile(r"(?=\p{Han})"), regex.compile(r" (?=\p{Latin})"))


def differences(old: str, new: str, offset: int = 0) -> Iterator[Edit]:
    """Edits of whole words, or of characters in Chinese."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    starts = list(accumulate(map(len, before), initial=offset))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind != "equal":
            yield Edit(start=starts[start], end=starts[end], new="".join(after[new_start:new_end]))


def place_edits(sentence: Sentence, new: str) -> list[Edit] | None:
    """The edits of the original text, or None if the rewrite would add markup, break or empty some, or change code."""
    if Counter(_SYNTAX.findall(new)) - Counter(_SYNTAX.findall(sentence.text)):
        return None
    if (context := sentence.context) is None:
        return list(differences(sentence.text, new, sentence.start))
    text_edits = _differences_by_line(sentence.text, new, context.wraps)
    if text_edits is None or any(_SYNTAX.search(edit.new) for edit in text_edits):
        return None
    markup, adjacent = _markup_of(context.raw)
    for choice in (0, 1, -1):
        edits = [part for edit in text_edits for part in _split_at_markup(edit, context, choice)]
        after, new_adjacent = _markup_of(apply_edits(context.raw, edits))
        if after == markup and new_adjacent <= adjacent:
            shift = sentence.start - context.starts[0]
            return [replace(edit, start=edit.start + shift, end=edit.end + shift) for edit in edits]
    return None


def _differences_by_line(old: str, new: str, wraps: Sequence[tuple[int, int]]) -> list[Edit] | None:
    """Edits that touch no line break. Each break takes the place in `new` that is nearest to its old one."""
    edits = list(differences(old, new))
    if not wraps:
        return edits
    by_line: list[Edit] = []
    old_start = new_start = 0
    for start, end in wraps:
        moved = start + sum(len(edit.new) - (edit.end - edit.start) for edit in edits if edit.end <= start)
        places = [place.start() for place in _LINE_END[end - start].finditer(new, new_start + 1)]
        if not any(edit.start < end + 1 and start < edit.end for edit in edits) and moved > new_start:
            places.append(moved)  # what follows the break is unchanged, so it can start a line as before
        if not places:
            return None
        place = min(places, key=lambda place: abs(place - moved))
        by_line += differences(old[old_start:start], new[new_start:place], old_start)
        old_start, new_start = end, place + end - start
    return [*by_line, *differences(old[old_start:], new[new_start:], old_start)]


def _split_at_markup(edit: Edit, context: MarkupContext, choice: int) -> list[Edit]:
    """Markup cuts the edit's old text into runs. Run number `choice` gets the new text; the rest are deleted."""
    starts, ends = context.starts, context.ends
    if edit.start == edit.end:
        after = edit.start == 0 or (choice and edit.start < len(starts))
        runs = [[starts[edit.start] if after else ends[edit.start - 1]] * 2]
    else:
        runs = [[starts[edit.start], ends[edit.start]]]
    for index in range(edit.start + 1, edit.end):
        if starts[index] == runs[-1][1]:
            runs[-1][1] = ends[index]
        else:
            runs.append([starts[index], ends[index]])
    return [Edit(start=a, end=b, new=edit.new if n == choice % len(runs) else "") for n, (a, b) in enumerate(runs)]


def _markup_of(text: str) -> tuple[list[tuple[str, str]], int]:
    """The markup, and how often two marks have no words between them."""
    tags = [mark for mark in marks(text) if mark.kind not in ("entity", "wrap")]
    adjacent = sum(not text[left.end : right.start].strip() for left, right in pairwise(tags))
    return [(mark.kind, text[mark.start : mark.end]) for mark in tags], adjacent
