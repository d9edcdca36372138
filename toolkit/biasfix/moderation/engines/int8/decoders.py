"""Running the causal graphs, whose keys and values belong to the caller."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from biasfix.core.errors import UsageError
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.engines.int8.causal import CONTEXT, build_decoder, build_instruct_voters
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import VotePrompt

_VOTE_TOKENS = 384  # after the instructions: a window of the sentence, and the template's end
_CACHE_BYTES = 600 << 20  # for keys and values; long sentences get fewer slots
_KEPT_PREFIXES = 12


class CausalSession:
    def __init__(self, onnx_session: Any) -> None:
        past = [node for node in onnx_session.get_inputs() if node.name.startswith("past.")]
        self._session, self._names = onnx_session, [node.name.removeprefix("past.") for node in past]
        _, self._groups, _, self._width = past[0].shape
        self.token_bytes = 4 * len(past) * self._groups * self._width

    def cache(self, slots: int, capacity: int) -> np.ndarray:
        return np.zeros((len(self._names), slots, self._groups, capacity, self._width), np.float32)

    def __call__(self, cache: np.ndarray, ids: list[list[int]], lengths: list[int]) -> np.ndarray:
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
        return binding.get_outputs()[0].numpy().copy()


class InstructVoters:
    """An instruction model's experts. The instructions are read once, and their keys and values are reused."""

    def __init__(self, pack: Pack, experts: Experts, prompt: VotePrompt) -> None:
        pack.verified(experts)
        identity = experts.sha256, experts.alpha, experts.rank, experts.count, experts.shared_layers, prompt.answers
        build = partial(build_instruct_voters, pack=pack, experts=experts, prompt=prompt)
        self._step = CausalSession(session(experts.base, identity, build))
        self._start = len(prompt.prefix)
        self._cache = self._step.cache(1, self._start + _VOTE_TOKENS)
        self._step(self._cache, [prompt.prefix], [self._start])

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        return np.concatenate([self._step(self._cache, [row], [self._start + len(row)]) for row in rows])


class Decoder:
    """Batched decoding. A row leaves the batch when it ends and the next takes its slots, so nothing is padded."""

    def __init__(self, pack: Pack, batch_size: int) -> None:
        rewriter = pack.rewriter
        pack.verified(rewriter)
        identity = rewriter.sha256, rewriter.alpha, rewriter.rank
        self._step = CausalSession(session(rewriter.base, identity, lambda graph: build_decoder(graph, pack, rewriter)))
        self._batch_size = batch_size
        self._prefix = lru_cache(_KEPT_PREFIXES)(self._read_prefix)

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
                new.choose(np.stack([self._read(cache[:, slot : slot + 1], new.pieces(ids)) for slot, ids in slots]))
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

    def _read(self, slot: np.ndarray, pieces: tuple[tuple[int, ...], ...]) -> np.ndarray:
        """Fill a slot, and return the next token's logits. A text is always cut alike, so reuse changes no result."""
        length = sum(map(len, pieces))
        if pieces[:-1]:
            slot[:, :, :, : length - len(pieces[-1])] = self._prefix(pieces[:-1])
        return self._step(slot, [list(pieces[-1])], [length])[0, 0]

    def _read_prefix(self, pieces: tuple[tuple[int, ...], ...]) -> np.ndarray:
        slot = self._step.cache(1, sum(map(len, pieces)))
        self._read(slot, pieces)
        return slot
