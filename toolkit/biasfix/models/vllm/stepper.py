"""Self-Debias against a server, a token at a time: the plain prompt's likeliest tokens, then those under each prefix.

A logits processor inside vLLM cannot do it, since the plain and the prefixed request are seldom in the same batch.
"""

from collections.abc import Sequence

import numpy as np

from biasfix.models.sampling import NextTokens
from biasfix.models.self_debias import SelfDebias, damping
from biasfix.models.vllm.client import Client, Reply, RequestRefused

MAX_LOGPROBS = 128  # the most tokens that vLLM reports on in one request
_DEFAULT_LOGPROBS = 20  # its limit without --max-logprobs


class SelfDebiasStepper:
    def __init__(self, client: Client, model: str, settings: SelfDebias) -> None:
        self._client, self._settings = client, settings
        self.width = MAX_LOGPROBS  # it falls if the server allows fewer
        self._defaults = {"model": model, "max_tokens": 1}

    def __call__(self, groups: Sequence[Sequence[list[int]]]) -> list[tuple[NextTokens, NextTokens]]:
        """For each plain prompt, followed by its prefixed ones: the next tokens before and after damping."""
        tops = [_ranked(reply.first) for (reply,) in self._likeliest([group[0] for group in groups])]
        requests = [
            self._defaults | {"prompt": group[1:], "logprob_token_ids": top.tokens.tolist()}
            for group, top in zip(groups, tops, strict=True)
            if group[1:]
        ]
        prefixed = self._client.complete(requests)
        return list(zip(tops, map(self._damped, tops, prefixed) if requests else tops, strict=True))

    def _likeliest(self, prompts: list[list[int]]) -> list[list[Reply]]:
        requests = [self._defaults | {"prompt": [ids], "logprobs": self.width} for ids in prompts]
        try:
            return self._client.complete(requests)
        except RequestRefused:  # the server may allow fewer tokens; any other refusal will come again
            if self.width == _DEFAULT_LOGPROBS:
                raise
        self.width = _DEFAULT_LOGPROBS
        return self._likeliest(prompts)

    def _damped(self, top: NextTokens, replies: list[Reply]) -> NextTokens:
        prefixed = np.max([[reply.first[token] for token in top.tokens] for reply in replies], axis=0)
        plain = np.exp(top.scores)
        scores = top.scores + damping(self._settings, plain, np.exp(prefixed))
        # The tokens that were not asked about are taken as undamped.
        return NextTokens(top.tokens, scores - np.log(np.exp(scores).sum() + max(0, 1 - plain.sum())))


def _ranked(scores: dict[int, float]) -> NextTokens:
    tokens = sorted(scores, key=lambda token: -scores[token])[:MAX_LOGPROBS]
    return NextTokens(np.array(tokens), np.array([scores[token] for token in tokens]))
