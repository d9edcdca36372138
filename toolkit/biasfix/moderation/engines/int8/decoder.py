"""Batched decoding. A row leaves the batch when it ends and the next takes its slots, so nothing is padded."""

from typing import Any

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.engines.int8.causal_session import CONTEXT, CausalSession
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Rewriter
from biasfix.moderation.packs.pack import Pack

_CACHE_BYTES = 600 << 20  # for keys and values; long sentences get fewer slots


class Decoder:
    def __init__(self, pack: Pack, rewriter: Rewriter, batch_size: int) -> None:
        def build(graph: Any) -> None:
            from biasfix.moderation.engines.int8.causal import build_decoder

            build_decoder(graph, pack, rewriter)

        pack.verified(rewriter)
        self._step = CausalSession(session(rewriter.base, (rewriter.sha256, rewriter.alpha, rewriter.rank), build))
        self._batch_size = batch_size

    def __call__(self, decodings: list[Decoding]) -> None:
        if not decodings:
            return
        waiting = sorted(decodings, key=lambda decoding: len(decoding.prompt))  # the longest starts first
        each = len(waiting[0].prompts)  # slots for a row, one for each of its prompts
        room = max(decoding.longest + decoding.limit for decoding in waiting)
        if room > CONTEXT:
            raise BiasfixError(f"with its prefix, a sentence needs over {CONTEXT} tokens; give a shorter prefix")
        most = max(1, min(self._batch_size, len(waiting), _CACHE_BYTES // (each * room * self._step.token_bytes)))
        cache = self._step.cache(most * each, room)
        active: list[Decoding] = []
        while waiting or active:
            while waiting and len(active) < most:
                new = waiting.pop()
                slots = enumerate(new.prompts, len(active) * each)
                new.choose(np.stack([self._step(cache[:, at : at + 1], [ids], [len(ids)])[0, 0] for at, ids in slots]))
                if not new.done:
                    active.append(new)
            if not active:
                continue
            lengths = [len(prompt) + len(row.tokens) for row in active for prompt in row.prompts]
            latest = [row.tokens[-1:] for row in active for _ in row.prompts]
            logits = self._step(cache[:, : len(lengths)], latest, lengths).reshape(len(active), each, -1)
            for place in reversed(range(len(active))):
                active[place].choose(logits[place])
                if active[place].done:
                    last = active.pop()
                    if place < len(active):
                        freed, moved = (slice(at * each, (at + 1) * each) for at in (place, len(active)))
                        active[place], cache[:, freed, :, : last.longest] = last, cache[:, moved, :, : last.longest]
