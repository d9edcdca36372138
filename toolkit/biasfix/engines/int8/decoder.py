"""Batched decoding. A row leaves the batch when it ends and the next takes its slot, so nothing is padded."""

from typing import Any

import numpy as np

from biasfix.engines.decoding import Decoding
from biasfix.engines.int8.sessions import session
from biasfix.packs.manifest import Rewriter
from biasfix.packs.pack import Pack

_CACHE_BYTES = 600 << 20  # for keys and values; long sentences get fewer slots


class Decoder:
    def __init__(self, pack: Pack, rewriter: Rewriter, batch_size: int) -> None:
        def build(graph: Any) -> None:
            from biasfix.engines.int8.causal import build_decoder

            build_decoder(graph, pack, rewriter)

        pack.verified(rewriter)
        self._session = session(rewriter.base, (rewriter.sha256, rewriter.alpha, rewriter.rank), build)
        self._batch_size = batch_size
        past = [given for given in self._session.get_inputs() if given.name.startswith("past.")]
        self._names = [given.name.removeprefix("past.") for given in past]
        _, self._groups, _, self._width = past[0].shape

    def __call__(self, decodings: list[Decoding]) -> None:
        if not decodings:
            return
        waiting = sorted(decodings, key=lambda decoding: len(decoding.prompt))  # the longest starts first
        room = max(len(decoding.prompt) + decoding.limit for decoding in waiting)
        per_slot = 4 * len(self._names) * self._groups * room * self._width
        slots = max(1, min(self._batch_size, len(waiting), _CACHE_BYTES // per_slot))
        cache = np.zeros((len(self._names), slots, self._groups, room, self._width), np.float32)
        active: list[Decoding] = []
        while waiting or active:
            while waiting and len(active) < slots:
                new, slot = waiting.pop(), len(active)
                new.choose(self._step(cache[:, slot : slot + 1], [new.prompt], [len(new.prompt)])[0])
                if not new.done:
                    active.append(new)
            if not active:
                continue
            lengths = [len(row.prompt) + len(row.tokens) for row in active]
            logits = self._step(cache[:, : len(active)], [row.tokens[-1:] for row in active], lengths)
            for slot in reversed(range(len(active))):
                active[slot].choose(logits[slot])
                if active[slot].done:
                    last = active.pop()
                    if slot < len(active):
                        used = len(last.prompt) + len(last.tokens)
                        active[slot], cache[:, slot, :, :used] = last, cache[:, len(active), :, :used]

    def _step(self, cache: np.ndarray, ids: list[list[int]], lengths: list[int]) -> np.ndarray:
        """Run new tokens, writing their keys and values into `cache` in place. `lengths` include the new tokens."""
        binding = self._session.io_binding()
        feed: dict[str, np.ndarray] = {
            "ids": np.array(ids, np.int64),
            "last": np.array(lengths, np.int32) - 1,
            "longest": np.array(max(lengths), np.int32),
        }
        for name, array in feed.items():
            binding.bind_input(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        binding.bind_output("logits")
        for name, part in zip(self._names, cache, strict=True):
            binding.bind_input(f"past.{name}", "cpu", 0, np.float32, part.shape, part.ctypes.data)
            binding.bind_output(f"present.{name}", "cpu", 0, np.float32, part.shape, part.ctypes.data)
        self._session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()[:, 0].copy()
