"""Self-Debias against a server, a token at a time: the plain prompt's likeliest tokens, then those under each prefix.

A logits processor inside vLLM cannot do it, since the plain and the prefixed request are seldom in the same batch.
"""

from collections.abc import Sequence

import numpy as np

from biasfix.models.sampling import Step
from biasfix.models.self_debias import SelfDebias, damping
from biasfix.models.vllm.client import Client, Reply, RequestRefused

MOST_TOKENS = 128  # that vLLM reports on in one request
_USUAL_TOKENS = 20  # its limit without --max-logprobs


class SelfDebiasStepper:
    def __init__(self, client: Client, model: str, settings: SelfDebias) -> None:
        self._client, self._settings, self._width = client, settings, MOST_TOKENS
        self._usual = {"model": model, "max_tokens": 1}

    def __call__(self, groups: Sequence[Sequence[list[int]]]) -> list[tuple[Step, Step]]:
        """For each plain prompt, followed by its prefixed ones: the next tokens before and after damping."""
        tops = [_step(reply.first) for (reply,) in self._likeliest([group[0] for group in groups])]
        requests = [
            self._usual | {"prompt": group[1:], "logprob_token_ids": top.tokens.tolist()}
            for group, top in zip(groups, tops, strict=True)
            if group[1:]
        ]
        prefixed = self._client.complete(requests)
        return list(zip(tops, map(self._damped, tops, prefixed) if requests else tops, strict=True))

    def _likeliest(self, prompts: list[list[int]]) -> list[list[Reply]]:
        try:
            return self._client.complete([self._usual | {"prompt": [ids], "logprobs": self._width} for ids in prompts])
        except RequestRefused as error:
            if self._width == _USUAL_TOKENS or "logprobs" not in str(error):
                raise
        self._width = _USUAL_TOKENS
        return self._likeliest(prompts)

    def _damped(self, top: Step, replies: list[Reply]) -> Step:
        prefixed = np.max([[reply.first[token] for token in top.tokens] for reply in replies], axis=0)
        plain = np.exp(top.scores)
        scores = top.scores + damping(self._settings, plain, np.exp(prefixed))
        # The tokens that were not asked about are taken as undamped.
        return Step(top.tokens, scores - np.log(np.exp(scores).sum() + max(0, 1 - plain.sum())))


def _step(scores: dict[int, float]) -> Step:
    tokens = sorted(scores, key=lambda token: -scores[token])[:MOST_TOKENS]
    return Step(np.array(tokens), np.array([scores[token] for token in tokens]))
