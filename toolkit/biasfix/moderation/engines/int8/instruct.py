"""An instruction model's experts. The instructions are read once, and their keys and values are reused."""

import numpy as np

from biasfix.moderation.engines.int8.causal import build_instruct_voters
from biasfix.moderation.engines.int8.causal_session import CausalSession
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.vote_prompt import VotePrompt

_CAPACITY = 384  # tokens after the instructions: a window of the sentence, and the template's end


class InstructVoters:
    def __init__(self, pack: Pack, experts: InstructExperts, prompt: VotePrompt) -> None:
        pack.verified(experts)
        identity = experts.sha256, experts.alpha, experts.rank, experts.count, experts.shared_layers, experts.answers
        self._step = CausalSession(
            session(experts.base, identity, lambda graph: build_instruct_voters(graph, pack, experts, prompt.contrasts))
        )
        self._start = len(prompt.prefix)
        self._cache = self._step.cache(1, self._start + _CAPACITY)
        self._step(self._cache, [prompt.prefix], [self._start])

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        return np.concatenate([self._step(self._cache, [row], [self._start + len(row)]) for row in rows])
