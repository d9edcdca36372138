"""One answer being decoded. Its sampling has a generator of its own, so neighbours in a batch cannot affect it."""

import numpy as np

from biasfix.models.sampling import pick
from biasfix.models.self_debias import damping
from biasfix.moderation.engines import Fork, Request

TOP_K = 20
MIN_P = 0.03  # a token this much less likely than the best mostly garbles a small model's text
NLL_ALLOWANCE = 0.08  # nats for each token, so that a long sentence is not refused for its length


def _log_probabilities(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _likely(scores: np.ndarray) -> np.ndarray:
    likely = np.flatnonzero(scores >= scores.max() + np.log(MIN_P))
    return likely[np.argsort(-scores[likely], kind="stable")[:TOP_K]]


class Decoding:
    def __init__(self, request: Request, prompts: list[list[int]], tail: int, limit: int, stop: int) -> None:
        """`prompts` are the plain one, then one for each of Self-Debias's prefixes. Each new token extends them all.

        They end in the same `tail` tokens, which start with the sentence.
        """
        self.prompts, self.prompt, self._tail = prompts, prompts[0], tail
        self.limit, self.stop = limit, stop
        self.temperature, self.seed = request.temperature, request.seed
        self.debias = request.debias if prompts[1:] else None
        start = request.start or Fork()
        self.tokens, self.surprise, self._regret = list(start.tokens), start.surprise, start.regret
        self.finished = False
        self.forks: list[Fork] | None = None
        self._rng = np.random.default_rng(request.seed)

    def pieces(self, prompt: list[int]) -> tuple[tuple[int, ...], ...]:
        """A prompt and the answer so far, cut where other sentences, and then other drafts, part from it."""
        pieces = prompt[: -self._tail], prompt[-self._tail :], self.tokens
        return tuple(tuple(piece) for piece in pieces if piece)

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
        guided = logits[0] + damped
        likely = _likely(guided)
        token = self._draw_among(likely, guided)
        self.forks = self.forks or []
        for other in likely.tolist():
            if other not in (token, self.stop):
                surprise = self.surprise - float(scores[0, other]) - NLL_ALLOWANCE
                regret = self._regret + float(guided[token] - guided[other])
                self.forks.append(Fork((*self.tokens, other), surprise, regret))
        self.take(token, float(scores[0, token]))
        return token

    def draw(self, scores: np.ndarray) -> int:
        """Sample one of the scores, and return its index."""
        return self._draw_among(_likely(scores), scores)

    def _draw_among(self, likely: np.ndarray, scores: np.ndarray) -> int:
        return int(likely[pick(scores[likely], self.temperature, TOP_K, self._rng)])

    def take(self, token: int, log_probability: float) -> None:
        self.surprise -= log_probability + NLL_ALLOWANCE
        if token == self.stop:
            self.finished = True
        else:
            self.tokens.append(token)
