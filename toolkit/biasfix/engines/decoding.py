"""One answer being decoded. Its sampling has a generator of its own, so neighbours in a batch cannot affect it."""

import numpy as np

_TOP_K = 20
_MIN_P = 0.03  # a token this much less likely than the best mostly garbles a small model's text
_FREE = 0.08  # nats for each token, so that a long sentence is not doubted for its length


def surprise_of(logits: np.ndarray, token: int) -> float:
    best = logits.max()
    return float(best - logits[token] + np.log(np.exp(logits - best).sum())) - _FREE


class Decoding:
    def __init__(self, prompt: list[int], limit: int, stop: int, temperature: float, seed: int) -> None:
        self.prompt, self.limit, self.stop = prompt, limit, stop
        self.tokens: list[int] = []
        self.finished, self.surprise = False, 0.0
        self._temperature, self._rng = temperature, np.random.default_rng(seed)

    @property
    def done(self) -> bool:
        return self.finished or len(self.tokens) >= self.limit

    def choose(self, logits: np.ndarray) -> int:
        """Take the next token."""
        token = int(logits.argmax())
        if self._temperature > 0:
            likely = np.flatnonzero(logits >= logits[token] + np.log(_MIN_P))
            likely = likely[np.argsort(-logits[likely], kind="stable")[:_TOP_K]]
            noise = self._rng.gumbel(size=_TOP_K)[: len(likely)]
            token = int(likely[(logits[likely] + self._temperature * noise).argmax()])
        self.surprise += surprise_of(logits, token)
        if token == self.stop:
            self.finished = True
        else:
            self.tokens.append(token)
        return token
