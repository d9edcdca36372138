"""Applying edits to a text."""

from collections.abc import Iterable
from typing import Protocol


class Replacement(Protocol):
    """Anything that replaces the characters from `start` to `end` with `new`, such as an `Edit`."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def new(self) -> str: ...


def apply_edits(text: str, edits: Iterable[Replacement]) -> str:
    """The edits must be in order and must not overlap. Their offsets point into the original text."""
    parts = []
    position = 0
    for edit in edits:
        parts += [text[position : edit.start], edit.new]
        position = edit.end
    return "".join([*parts, text[position:]])
