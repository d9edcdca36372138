"""From a critic's outputs to the chance that a strict judge accepts a draft, and to its likeliest fault."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biasfix.moderation.packs.manifest import JUDGEMENTS, ConfidenceWeights

_SCORE_LIMIT = 0.01  # a score nearer than this to 0 or 1 says no more


class Signals(NamedTuple):
    """What the confidence is made of, under the names of `ConfidenceWeights`."""

    critic: float
    surprise: float
    flag: float
    length: float

    @classmethod
    def of(cls, logits: Sequence[float], surprise: float, score: float, original: str) -> "Signals":
        score = min(max(score, _SCORE_LIMIT), 1 - _SCORE_LIMIT)
        critic = logits[0] - float(np.logaddexp.reduce(logits[1:]))
        return cls(critic, max(surprise, 0), math.log(score / (1 - score)), math.log(len(original)))

    def confidence(self, weights: ConfidenceWeights) -> float:
        log_odds = weights.constant + sum(getattr(weights, name) * value for name, value in self._asdict().items())
        return round((1 + math.tanh(log_odds / 2)) / 2, 4)


def likeliest_fault(logits: Sequence[float]) -> str:
    """`needless` ends the search, so it is named only where the critic finds it likelier than all else together."""
    by_name = dict(zip(JUDGEMENTS, logits, strict=True))
    needless = by_name.pop("needless")
    if needless > np.logaddexp.reduce(list(by_name.values())):
        return "needless"
    del by_name["accepted"]
    return max(by_name, key=by_name.__getitem__)
