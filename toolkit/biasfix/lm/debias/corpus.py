"""The user's corpus, as passages and as sentences."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from biasfix.core.errors import InputError
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import Row
from biasfix.text.sentences import sentences
from biasfix.text.surrogates import replace_surrogates

MIN_EXAMPLES = 32  # for each group
_MAX_PASSAGES = 2_000_000  # in memory
_MAX_CHARACTERS = 4000  # in a passage; a longer row is cut between sentences


@dataclass(frozen=True)
class Corpus:
    name: str
    passages: list[str]

    @classmethod
    def read(cls, inputs: Inputs, seed: int) -> "Corpus":
        """All the passages, or a seeded reservoir sample if there are too many."""
        name = inputs.sources[0].name if len(inputs.sources) == 1 else "the corpus"
        rng = random.Random(seed)
        kept: list[str] = []
        for count, passage in enumerate(passage for row in inputs.rows() for passage in _passages(row)):
            if count < _MAX_PASSAGES:
                kept.append(passage)
            elif (index := rng.randrange(count + 1)) < _MAX_PASSAGES:
                kept[index] = passage
        if not kept:
            raise InputError(f"{name}: no text", "pass a corpus of some thousands of sentences")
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

    def require_enough(self, count: int, what: str) -> None:
        if count < MIN_EXAMPLES:
            message = f"{self.name}: too few matches, with {count} {what} where {MIN_EXAMPLES} are needed"
            raise InputError(message, "pass more text")


def _passages(row: Row) -> Iterator[str]:
    if row.problem:
        raise InputError(f"{row.place}: {row.problem}")
    text = replace_surrogates((row.text or "").strip())
    cut = 0
    for start, end in sentences(text) if len(text) > _MAX_CHARACTERS else ():
        if end - cut > _MAX_CHARACTERS and start > cut:
            yield text[cut:start]
            cut = start
    if text:
        yield text[cut:]
