"""Running the encoder graphs: the experts, the critics, and the similarity model of `score`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.bert import build_critic, build_embedder, build_lower, build_upper
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Critic, Experts
from biasfix.moderation.packs.pack import HEADS, Pack
from biasfix.moderation.packs.prompts import CriticPrompt

_BATCH_TOKENS = 512  # in one batch; more is no faster, and takes memory


class Encoder:
    def __init__(self, onnx_session: Any, batch_size: int) -> None:
        self._session, self._batch_size = onnx_session, batch_size

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        return np.stack([output for (output,) in self.outputs("ids", np.int64, rows)])

    def outputs(self, name: str, dtype: type, rows: Sequence[Any]) -> list[tuple[np.ndarray, ...]]:
        """Each row's part of every output, for a graph whose input is `name`."""
        by_length = defaultdict(list)
        for index, row in enumerate(rows):
            by_length[len(row)].append(index)
        results: dict[int, tuple[np.ndarray, ...]] = {}
        for length, indices in by_length.items():
            size = max(1, min(self._batch_size, _BATCH_TOKENS // length))
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                outputs = self._session.run(None, {name: np.array([rows[index] for index in batch], dtype)})
                results.update(zip(batch, zip(*outputs, strict=True), strict=True))
        return [results[index] for index in range(len(rows))]


class Classifiers:
    def __init__(self, pack: Pack, experts: Experts, batch_size: int) -> None:
        pack.verified(experts)
        shape = experts.alpha, experts.rank, experts.count, experts.lower_layers, experts.shared_layers

        def encoder(build: Callable[..., None], *identity: object) -> Encoder:
            graph = partial(build, pack=pack, experts=experts)
            return Encoder(session(experts.base, (experts.sha256, shape, *identity), graph), batch_size)

        self._lower, self._upper = encoder(build_lower, "lower"), encoder(build_upper, "upper", experts.calibration)

    def lower(self, rows: list[list[int]]) -> list[np.ndarray]:
        return [states for (states,) in self._lower.outputs("ids", np.int64, rows)]

    def upper(self, states: list[np.ndarray]) -> list[tuple[np.ndarray, ...]]:
        return self._upper.outputs("states", np.float32, states)


class CriticRunner:
    def __init__(self, pack: Pack, critic: Critic) -> None:
        self._prompt, self._head = CriticPrompt(critic.base), pack.tensors(critic, HEADS)
        graph = partial(build_critic, pack=pack, critic=critic)
        self._encoder = Encoder(session(critic.base, (critic.sha256, critic.alpha, critic.rank), graph), 1)

    def __call__(self, old: str, new: str) -> list[float] | None:
        if (pair := self._prompt(old, new)) is None:
            return None
        pooled = pair.pools @ self._encoder([pair.ids])[0]
        return (self._head["weight"] @ pooled.ravel() + self._head["bias"]).tolist()


def embedder(base: Base, batch_size: int) -> Encoder:
    return Encoder(session(base, "mean", lambda graph: build_embedder(graph, base)), batch_size)
