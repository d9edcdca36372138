"""From a rewritten sentence to edits of the original, which leave its markup alone."""

from collections import Counter
from collections.abc import Iterator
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
    text_edits = list(differences(sentence.text, new))
    if any(_SYNTAX.search(edit.new) for edit in text_edits):
        return None
    markup, adjacent = _markup_of(context.raw)
    for choice in (0, 1, -1):
        edits = [part for edit in text_edits for part in _split_at_markup(edit, context, choice)]
        after, new_adjacent = _markup_of(apply_edits(context.raw, edits))
        if after == markup and new_adjacent <= adjacent:
            shift = sentence.start - context.starts[0]
            return [replace(edit, start=edit.start + shift, end=edit.end + shift) for edit in edits]
    return None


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
    tags = [mark for mark in marks(text) if mark.kind != "entity"]
    adjacent = sum(not text[left.end : right.start].strip() for left, right in pairwise(tags))
    return [(mark.kind, text[mark.start : mark.end]) for mark in tags], adjacent
