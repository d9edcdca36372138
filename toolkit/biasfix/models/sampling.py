"""How a continuation's tokens are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Search:
    tokens: int
    beams: int
    temperature: float
    top_k: int


@dataclass(frozen=True)
class Step:
    """The likeliest next tokens, with their log probabilities."""

    tokens: np.ndarray
    scores: np.ndarray


def pick(scores: np.ndarray, temperature: float, top_k: int, rng: np.random.Generator) -> int:
    """The place of the score that is drawn. The noise goes by rank, so that every engine draws alike."""
    if not temperature:
        return int(scores.argmax())
    kept = min(top_k, len(scores))
    likely = np.flatnonzero(scores >= np.partition(scores, -kept)[-kept])
    likely = likely[np.argsort(-scores[likely], kind="stable")[:top_k]]
    return int(likely[(scores[likely] + temperature * rng.gumbel(size=top_k)[: len(likely)]).argmax()])


@dataclass
class Frontier:
    """One prompt's search, a step at a time. Beams follow transformers' rules, with its default length penalty."""

    search: Search
    stops: set[int]
    rng: np.random.Generator
    open: list[tuple[float, list[int]]] = field(default_factory=lambda: [(0.0, [])])
    _ended: list[tuple[float, list[int]]] = field(default_factory=list)

    @property
    def best(self) -> list[int]:
        return self._ended[0][1]

    def advance(self, steps: Sequence[Step]) -> None:
        """Take one `Step` for each open row."""
        search, beams = self.search, self.search.beams
        rows = [
            (total + float(score), [*tokens, int(token)])
            for (total, tokens), step in zip(self.open, steps, strict=True)
            for token, score in zip(step.tokens, step.scores, strict=True)
        ]
        if beams == 1:
            rows = [rows[pick(steps[0].scores, search.temperature, search.top_k, self.rng)]]
        rows.sort(key=lambda row: -row[0])
        length = len(rows[0][1])

        def ends(tokens: list[int]) -> bool:
            return tokens[-1] in self.stops or length == search.tokens

        self._ended += [(total / length, tokens) for total, tokens in rows[:beams] if ends(tokens)]
        self._ended = sorted(self._ended, key=lambda row: -row[0])[:beams]
        self.open = [row for row in rows if not ends(row[1])][:beams]
        if self.open and len(self._ended) == beams and self.open[0][0] / length <= self._ended[-1][0]:
            self.open = []
