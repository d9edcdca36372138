"""The vllm engine: the experts and the rewriter run on a server, and the small checking models here."""

import math
from functools import partial
from typing import Any

import numpy as np

from biasfix.models.vllm.client import Client
from biasfix.models.vllm.server_info import ServerInfo
from biasfix.models.vllm.stepper import SelfDebiasStepper
from biasfix.moderation.engines.base import BaseEngine, Voters, instruct_voters
from biasfix.moderation.engines.decoding import MIN_P, TOP_K, Decoding
from biasfix.moderation.engines.vllm.adapters import require_pack, served_base, served_names
from biasfix.moderation.packs.manifest import REWRITER, Experts, InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.vote_prompt import VotePrompt

_SENTENCES_PER_REQUEST = 4


class VllmEngine(BaseEngine):
    def __init__(self, pack: Pack, url: str, batch_size: int) -> None:
        """`batch_size` bounds the requests in flight."""
        super().__init__(pack, batch_size)
        served_base(pack)
        self.window = batch_size  # small, since the current window is lost if the server dies
        self._client = Client(url, batch_size)
        self._names = served_names(pack)
        server = ServerInfo(self._client)
        require_pack(server, pack)
        self._limit = server.limit or math.inf

    def _load_voters(self, experts: Experts) -> Voters:
        assert isinstance(experts, InstructExperts)
        names = [self._names[name] for name, (part, _) in self._pack.adapters.items() if part.sha256 == experts.sha256]
        return instruct_voters(experts, lambda prompt: partial(self._vote, names, prompt))

    def _vote(self, names: list[str], prompt: VotePrompt, rows: list[list[int]]) -> np.ndarray:
        prompts = [prompt.prefix + row for row in rows]
        defaults = {"max_tokens": 1, "logprob_token_ids": prompt.answers}
        starts = range(0, len(rows), _SENTENCES_PER_REQUEST)
        requests = [
            defaults | {"model": name, "prompt": prompts[at : at + _SENTENCES_PER_REQUEST]}
            for name in names
            for at in starts
        ]
        replies = self._client.complete(requests)
        scores = np.array([[reply.first[token] for token in prompt.answers] for group in replies for reply in group])
        return scores.reshape(len(names), len(rows), -1).swapaxes(0, 1) @ prompt.contrasts.T

    def _decode(self, decodings: list[Decoding]) -> None:
        if decodings and decodings[0].debias:
            self._decode_with_self_debias(decodings)
            return
        decodings = [row for row in decodings if row.longest < self._limit]  # the others count as cut off
        replies = self._client.complete(list(map(self._request, decodings)))
        for decoding, (reply,) in zip(decodings, replies, strict=True):
            for token, score in zip(reply.tokens, reply.scores, strict=True):
                decoding.take(token, score)

    def _request(self, decoding: Decoding) -> dict[str, Any]:
        request = {
            "model": self._names[REWRITER],
            "prompt": [decoding.prompt],
            "max_tokens": decoding.limit,
            "stop_token_ids": [decoding.stop],
            # The drawn token's probability comes with it. A top-k request would be at risk from other clients' votes.
            "logprob_token_ids": [decoding.stop],
        }
        if not decoding.temperature:
            return request
        temperature = max(decoding.temperature, 0.01)  # vLLM's lowest; it applies min_p after the temperature
        return request | {
            "temperature": temperature,
            "top_k": TOP_K,
            "min_p": MIN_P ** (1 / temperature),
            "seed": decoding.seed,
        }

    def _decode_with_self_debias(self, decodings: list[Decoding]) -> None:
        assert decodings[0].debias
        stepper = SelfDebiasStepper(self._client, self._names[REWRITER], decodings[0].debias)
        while active := [row for row in decodings if not row.done and row.longest < self._limit]:
            steps = stepper([[prompt + row.tokens for prompt in row.prompts] for row in active])
            for row, (plain, damped) in zip(active, steps, strict=True):
                index = row.draw(damped.scores)
                row.take(int(plain.tokens[index]), float(plain.scores[index]))
