"""Running the encoder graphs."""

from collections import defaultdict
from typing import Any

import numpy as np

from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import Pack

_MOST_TOKENS = 512  # in one batch; more is no faster, and takes memory


class Encoder:
    def __init__(self, opened: Any, batch_size: int) -> None:
        self._session, self._batch_size = opened, batch_size

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        by_length = defaultdict(list)
        for index, row in enumerate(rows):
            by_length[len(row)].append(index)
        results: dict[int, np.ndarray] = {}
        for length, indices in by_length.items():
            size = max(1, min(self._batch_size, _MOST_TOKENS // length))
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                (output,) = self._session.run(None, {"ids": np.array([rows[index] for index in batch], np.int64)})
                results.update(zip(batch, output, strict=True))
        return np.stack([results[index] for index in range(len(rows))])


def voters(pack: Pack, experts: Experts, batch_size: int) -> Encoder:
    def build(graph: Any) -> None:
        from biasfix.moderation.engines.int8.bert import build_voters

        build_voters(graph, pack, experts)

    pack.verified(experts)
    identity = experts.sha256, experts.alpha, experts.rank, experts.count, experts.shared_layers, experts.calibration
    return Encoder(session(experts.base, identity, build), batch_size)


def embedder(base: Base, batch_size: int) -> Encoder:
    def build(graph: Any) -> None:
        from biasfix.moderation.engines.int8.bert import build_embedder

        build_embedder(graph, base)

    return Encoder(session(base, "mean", build), batch_size)


def filler(base: Base, mask: int, batch_size: int) -> Encoder:
    def build(graph: Any) -> None:
        from biasfix.moderation.engines.int8.bert import build_filler

        build_filler(graph, base, mask)

    return Encoder(session(base, "cloze", build), batch_size)
