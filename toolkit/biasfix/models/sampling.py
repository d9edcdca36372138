"""How a continuation's tokens are chosen: greedily, by sampling, or by beam search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class DecodingOptions(NamedTuple):
    max_new_tokens: int
    beams: int
    temperature: float
    top_k: int


class NextTokens(NamedTuple):
    """The likeliest next tokens, with their log probabilities."""

    tokens: np.ndarray
    scores: np.ndarray


def pick(scores: np.ndarray, temperature: float, top_k: int, rng: np.random.Generator) -> int:
    """Draw the index of one score. Gumbel noise is added in order of rank, so that every engine draws the same."""
    if not temperature:
        return int(scores.argmax())
    kept = min(top_k, len(scores))
    likely = np.flatnonzero(scores >= np.partition(scores, -kept)[-kept])
    likely = likely[np.argsort(-scores[likely], kind="stable")[:top_k]]
    return int(likely[(scores[likely] + temperature * rng.gumbel(size=top_k)[: len(likely)]).argmax()])


@dataclass
class BeamSearch:
    """One prompt's search, a token at a time. It follows transformers' rules, with its default length penalty."""

    options: DecodingOptions
    stop_tokens: set[int]
    rng: np.random.Generator
    # Each beam is a score and its tokens. The score of a finished beam is divided by its length.
    active: list[tuple[float, list[int]]] = field(default_factory=lambda: [(0.0, [])])
    _finished: list[tuple[float, list[int]]] = field(default_factory=list)

    @property
    def best(self) -> list[int]:
        return self._finished[0][1]

    def advance(self, choices: Sequence[NextTokens]) -> None:
        """Extend the beams by one token. `choices` has one item for each active beam."""
        max_new_tokens, width, temperature, top_k = self.options
        beams = [
            (total + float(score), [*tokens, int(token)])
            for (total, tokens), choice in zip(self.active, choices, strict=True)
            for token, score in zip(choice.tokens, choice.scores, strict=True)
        ]
        if width == 1:
            beams = [beams[pick(choices[0].scores, temperature, top_k, self.rng)]]
        beams.sort(key=lambda beam: -beam[0])
        length = len(beams[0][1])

        def ends(tokens: list[int]) -> bool:
            return tokens[-1] in self.stop_tokens or length == max_new_tokens

        self._finished += [(total / length, tokens) for total, tokens in beams[:width] if ends(tokens)]
        self._finished = sorted(self._finished, key=lambda beam: -beam[0])[:width]
        self.active = [beam for beam in beams if not ends(beam[1])][:width]
        if self.active and len(self._finished) == width and self.active[0][0] / length <= self._finished[-1][0]:
            self.active = []
