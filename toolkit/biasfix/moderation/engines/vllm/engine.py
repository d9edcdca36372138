"""The vllm engine: the experts and the rewriter run on a server, and the critics here."""

import math
from functools import partial
from typing import Any

import numpy as np

from biasfix.core.errors import ServerError, UsageError
from biasfix.models.hub import Base
from biasfix.models.self_debias import SelfDebias
from biasfix.models.vllm.client import Client
from biasfix.models.vllm.server_info import ServerInfo
from biasfix.models.vllm.stepper import SelfDebiasStepper
from biasfix.moderation.engines.base import BaseEngine, Forward
from biasfix.moderation.engines.decoding import MIN_P, TOP_K, Decoding
from biasfix.moderation.engines.staged import Stages
from biasfix.moderation.packs.manifest import REWRITER, Experts, InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import VotePrompt

_MIN_CONTEXT = 768  # tokens; enough for the longest prompt of a vote or a rewrite
_SENTENCES_PER_REQUEST = 4


def served_base(pack: Pack) -> Base:
    """A pack's one base model. Refuses a pack that vLLM cannot serve."""
    if not all(isinstance(experts, InstructExperts) for experts in pack.manifest.experts.values()):
        message = f"pack {pack.folder.name}: its experts are encoders, which vLLM does not serve"
        raise UsageError(message, "use --pack instruct, or a pack from `train --recipe instruct`")
    bases = {part.base for part, _ in pack.adapters.values()}
    if len(bases) != 1:
        raise UsageError(f"{pack.folder}: a server holds one base model, and this pack has {len(bases)}", "retrain it")
    return bases.pop()


def served_names(pack: Pack) -> dict[str, str]:
    """Each adapter's name on the server. It ends in a hash, so a server with other weights is refused."""
    return {name: f"{name}-{part.sha256[:8]}" for name, (part, _) in pack.adapters.items()}


class VllmEngine(BaseEngine):
    def __init__(self, pack: Pack, url: str, batch_size: int) -> None:
        """`batch_size` bounds the requests in flight."""
        super().__init__(pack, batch_size)
        base = served_base(pack)
        self.window = batch_size  # small, since the current window is lost if the server dies
        self._client = Client(url, batch_size)
        self._names = served_names(pack)
        server = ServerInfo(self._client)
        server.require_base(base)
        hint = "start it with `biasfix serve`, and the same --pack"
        if missing := [name for name in self._names.values() if name not in server.adapters]:
            raise ServerError(f"{server.url}: the server lacks the adapter {', '.join(missing)}", hint)
        self._limit = server.limit or math.inf
        if self._limit < _MIN_CONTEXT:
            raise ServerError(f"{server.url}: its --max-model-len is under {_MIN_CONTEXT}", hint)

    def _load_stages(self, experts: Experts) -> Stages:
        raise AssertionError("served_base has refused encoders")

    def _load_instruct(self, experts: InstructExperts, prompt: VotePrompt) -> Forward:
        names = [self._names[name] for name, (part, _) in self._pack.adapters.items() if part.sha256 == experts.sha256]
        return partial(self._vote, names, prompt)

    def _vote(self, names: list[str], prompt: VotePrompt, rows: list[list[int]]) -> np.ndarray:
        prompts = [prompt.prefix + row for row in rows]
        defaults = {"max_tokens": 1, "logprob_token_ids": prompt.answers}
        groups = [prompts[at : at + _SENTENCES_PER_REQUEST] for at in range(0, len(rows), _SENTENCES_PER_REQUEST)]
        requests = [defaults | {"model": name, "prompt": group} for name in names for group in groups]
        replies = self._client.complete(requests)
        scores = np.array([[reply.first[token] for token in prompt.answers] for group in replies for reply in group])
        return scores.reshape(len(names), len(rows), -1).swapaxes(0, 1) @ prompt.contrasts.T

    def _decode(self, decodings: list[Decoding]) -> None:
        if decodings and (debias := decodings[0].debias):
            self._decode_with_self_debias(decodings, debias)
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
        min_p = MIN_P ** (1 / temperature)
        return request | {"temperature": temperature, "top_k": TOP_K, "min_p": min_p, "seed": decoding.seed}

    def _decode_with_self_debias(self, decodings: list[Decoding], debias: SelfDebias) -> None:
        stepper = SelfDebiasStepper(self._client, self._names[REWRITER], debias)
        while active := [row for row in decodings if not row.done and row.longest < self._limit]:
            steps = stepper([[prompt + row.tokens for prompt in row.prompts] for row in active])
            for row, (plain, damped) in zip(active, steps, strict=True):
                index = row.draw(damped.scores)
                row.take(int(plain.tokens[index]), float(plain.scores[index]))
