"""Applying edits to a text."""

from collections.abc import Iterable

from biasfix.core.records import Edit
from biasfix.text.swap.words import Swap


def apply_edits(text: str, edits: Iterable[Edit | Swap]) -> str:
    """The edits must be in order and must not overlap. Their offsets point into the original text."""
    parts = []
    position = 0
    for edit in edits:
        parts += [text[position : edit.start], edit.new]
        position = edit.end
    return "".join([*parts, text[position:]])
