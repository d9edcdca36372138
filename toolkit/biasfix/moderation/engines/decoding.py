"""One answer being decoded. Its sampling has a generator of its own, so neighbours in a batch cannot affect it."""

import numpy as np

from biasfix.models.sampling import pick
from biasfix.models.self_debias import SelfDebias, damping

TOP_K = 20
MIN_P = 0.03  # a token this much less likely than the best mostly garbles a small model's text
NLL_ALLOWANCE = 0.08  # nats for each token, so that a long sentence is not refused for its length


def _log_probabilities(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


class Decoding:
    def __init__(
        self, prompts: list[list[int]], limit: int, stop: int, temperature: float, seed: int, debias: SelfDebias | None
    ) -> None:
        """`prompts` are the plain one, then one for each of Self-Debias's prefixes. Each new token extends them all."""
        self.prompts, self.prompt = prompts, prompts[0]
        self.limit, self.stop = limit, stop
        self.temperature, self.seed, self.debias = temperature, seed, debias
        self.tokens: list[int] = []
        self.finished = False
        self.excess_nll = 0.0
        self._rng = np.random.default_rng(seed)

    @property
    def done(self) -> bool:
        return self.finished or len(self.tokens) >= self.limit

    @property
    def longest(self) -> int:
        return max(map(len, self.prompts)) + len(self.tokens)

    def choose(self, logits: np.ndarray) -> int:
        """Take the next token, from a row of logits for each prompt."""
        scores = _log_probabilities(logits)
        damped = damping(self.debias, np.exp(scores[0]), np.exp(scores[1:].max(0))) if self.debias else 0
        token = self.draw(logits[0] + damped)
        self.take(token, float(scores[0, token]))
        return token

    def draw(self, scores: np.ndarray) -> int:
        """Sample one of the scores, and return its index."""
        likely = np.flatnonzero(scores >= scores.max() + np.log(MIN_P))
        return int(likely[pick(scores[likely], self.temperature, TOP_K, self._rng)])

    def take(self, token: int, log_probability: float) -> None:
        self.excess_nll -= log_probability + NLL_ALLOWANCE
        if token == self.stop:
            self.finished = True
        else:
            self.tokens.append(token)
