"""Running a causal graph, whose keys and values belong to the caller."""

from typing import Any

import numpy as np

CONTEXT = 4096  # tokens; a sentence and its rewrite always fit, since sentences are cut to a bounded length


class CausalSession:
    def __init__(self, session: Any) -> None:
        past = [node for node in session.get_inputs() if node.name.startswith("past.")]
        self._session, self._names = session, [node.name.removeprefix("past.") for node in past]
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
