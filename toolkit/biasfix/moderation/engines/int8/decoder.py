"""Batched decoding. A row leaves the batch when it ends and the next takes its slots, so nothing is padded."""

import numpy as np

from biasfix.core.errors import UsageError
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.engines.int8.causal import build_decoder
from biasfix.moderation.engines.int8.causal_session import CONTEXT, CausalSession
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Rewriter
from biasfix.moderation.packs.pack import Pack

_CACHE_BYTES = 600 << 20  # for keys and values; long sentences get fewer slots


class Decoder:
    def __init__(self, pack: Pack, rewriter: Rewriter, batch_size: int) -> None:
        pack.verified(rewriter)
        identity = rewriter.sha256, rewriter.alpha, rewriter.rank
        self._step = CausalSession(session(rewriter.base, identity, lambda graph: build_decoder(graph, pack, rewriter)))
        self._batch_size = batch_size

    def __call__(self, decodings: list[Decoding]) -> None:
        if not decodings:
            return
        waiting = sorted(decodings, key=lambda decoding: len(decoding.prompt))  # the longest starts first
        slots_per_row = len(waiting[0].prompts)  # one for each of its prompts
        capacity = max(decoding.longest + decoding.limit for decoding in waiting)
        if capacity > CONTEXT:
            raise UsageError(f"with its prefix, a sentence needs over {CONTEXT} tokens", "pass a shorter prefix")
        row_bytes = slots_per_row * capacity * self._step.token_bytes
        max_rows = max(1, min(self._batch_size, len(waiting), _CACHE_BYTES // row_bytes))
        cache = self._step.cache(max_rows * slots_per_row, capacity)
        active: list[Decoding] = []
        while waiting or active:
            while waiting and len(active) < max_rows:
                new = waiting.pop()
                slots = enumerate(new.prompts, len(active) * slots_per_row)
                first_logits = [self._step(cache[:, slot : slot + 1], [ids], [len(ids)])[0, 0] for slot, ids in slots]
                new.choose(np.stack(first_logits))
                if not new.done:
                    active.append(new)
            if not active:
                continue
            lengths = [len(prompt) + len(row.tokens) for row in active for prompt in row.prompts]
            latest = [row.tokens[-1:] for row in active for _ in row.prompts]
            logits = self._step(cache[:, : len(lengths)], latest, lengths).reshape(len(active), slots_per_row, -1)
            for index in reversed(range(len(active))):
                active[index].choose(logits[index])
                if active[index].done:
                    last = active.pop()
                    if index < len(active):
                        freed = slice(index * slots_per_row, (index + 1) * slots_per_row)
                        moved = slice(len(active) * slots_per_row, (len(active) + 1) * slots_per_row)
                        active[index] = last
                        cache[:, freed, :, : last.longest] = cache[:, moved, :, : last.longest]
