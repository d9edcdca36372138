"""An instruction model's experts. The instructions are read once, and each sentence then goes on from them alone."""

from typing import Any

import numpy as np

from biasfix.moderation.engines.int8.causal_session import CausalSession
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.vote_prompt import VotePrompt

_ROOM = 384  # tokens after the instructions: a window of the sentence, and the template's end


class InstructVoters:
    def __init__(self, pack: Pack, experts: InstructExperts, question: VotePrompt) -> None:
        def build(graph: Any) -> None:
            from biasfix.moderation.engines.int8.causal import build_instruct_voters

            build_instruct_voters(graph, pack, experts, question.contrasts)

        pack.verified(experts)
        identity = experts.sha256, experts.alpha, experts.rank, experts.count, experts.shared_layers, experts.answers
        self._step, self._start = CausalSession(session(experts.base, identity, build)), len(question.prefix)
        self._cache = self._step.cache(1, self._start + _ROOM)
        self._step(self._cache, [question.prefix], [self._start])

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        return np.concatenate([self._step(self._cache, [row], [self._start + len(row)]) for row in rows])
