"""The user's corpus, as passages and as sentences."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import Row
from biasfix.text.sentences import sentences

_MOST = 2_000_000  # passages in memory
_LONGEST = 4000  # characters in a passage; a longer row is cut between sentences


@dataclass(frozen=True)
class Corpus:
    name: str
    passages: list[str]

    @classmethod
    def of(cls, name: str, rows: Iterable[Row], seed: int) -> "Corpus":
        """All of the rows' passages, or a seeded sample where they are too many."""
        rng, kept = random.Random(seed), list[str]()
        for seen, passage in enumerate(passage for row in rows for passage in _passages(row)):
            if seen < _MOST:
                kept.append(passage)
            elif (place := rng.randrange(seen + 1)) < _MOST:
                kept[place] = passage
        if not kept:
            raise BiasfixError(f"{name}: no text; give a corpus of some thousands of sentences")
        return cls(name, kept)

    def shuffled(self, seed: int) -> list[str]:
        return random.Random(seed).sample(self.passages, len(self.passages))

    def sentences(self, seed: int) -> Iterator[str]:
        """Each distinct sentence once, from the passages in a seeded order."""
        seen = set()
        for passage in self.shuffled(seed):
            for start, end in sentences(passage):
                if (sentence := passage[start:end]) not in seen:
                    seen.add(sentence)
                    yield sentence

    def too_few(self, found: str, needed: int) -> BiasfixError:
        return BiasfixError(f"{self.name}: too few matches, with {found} where {needed} are needed; give more text")


def _passages(row: Row) -> Iterator[str]:
    if row.problem:
        raise BiasfixError(f"{row.place}: {row.problem}")
    text, start = (row.text or "").strip().encode(errors="replace").decode(), 0
    for begins, end in sentences(text) if len(text) > _LONGEST else ():
        if end - start > _LONGEST and begins > start:
            yield text[start:begins]
            start = begins
    if text:
        yield text[start:]
