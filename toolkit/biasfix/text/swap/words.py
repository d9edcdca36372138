"""The word lists in data/words, and what the swappers share."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from biasfix.core.files import shipped

MALE, FEMALE = 0, 1


class Swap(NamedTuple):
    start: int
    end: int
    new: str
    group: int  # of the word that is replaced


@cache
def word_file(name: str) -> dict[str, Any]:
    return tomllib.loads(shipped(f"data/words/{name}.toml").read_text(encoding="utf-8"))


@cache
def word_set(name: str, key: str) -> frozenset[str]:
    return frozenset(word_file(name)[key].split())


def word_tuples(name: str, key: str) -> list[list[str]]:
    return [entry.split("/") for entry in word_file(name)[key].split()]


def partner_map(entries: Iterable[Sequence[str]], shift: int = 1) -> dict[str, tuple[str, int]]:
    """Map each word to its partner, `shift` places later in the first tuple that has it, and to its own index."""
    partners: dict[str, tuple[str, int]] = {}
    for entry in entries:
        for group, word in enumerate(entry):
            partners.setdefault(word, (entry[(group + shift) % len(entry)], group))
    return partners


def match_case(new: str, old: str) -> str:
    if old.isupper():
        return new.upper()
    return new.capitalize() if old[0].isupper() else new
