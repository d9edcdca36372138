"""Carrying positions from one spelling of a sentence to another."""

from collections.abc import Iterable
from difflib import SequenceMatcher

Spans = tuple[tuple[int, int], ...]


def carry_spans(spans: Iterable[tuple[int, int]], source: str, copy: str) -> Spans:
    """Where each span of `source` lies in `copy`. A span of which nothing is left is dropped."""
    old, new = ([character.lower() for character in text] for text in (source, copy))
    if old == new:
        return tuple(spans)
    places: list[tuple[int, int]] = []  # for each character of the source
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if end - start == new_end - new_start:
            places += [(at, at + 1) for at in range(new_start, new_end)]
        else:
            places += [(new_start, new_end)] * (end - start)
    carried = ((places[start][0], places[end - 1][1]) for start, end in spans if start < end)
    return tuple((start, end) for start, end in carried if start < end)
