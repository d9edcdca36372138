"""Running the encoder graphs."""

from collections import defaultdict
from typing import Any

import numpy as np

from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.bert import build_embedder, build_masked_lm, build_voters
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import Pack

_BATCH_TOKENS = 512  # in one batch; more is no faster, and takes memory


class Encoder:
    def __init__(self, onnx_session: Any, batch_size: int) -> None:
        self._session, self._batch_size = onnx_session, batch_size

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        by_length = defaultdict(list)
        for index, row in enumerate(rows):
            by_length[len(row)].append(index)
        results: dict[int, np.ndarray] = {}
        for length, indices in by_length.items():
            size = max(1, min(self._batch_size, _BATCH_TOKENS // length))
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                (output,) = self._session.run(None, {"ids": np.array([rows[index] for index in batch], np.int64)})
                results.update(zip(batch, output, strict=True))
        return np.stack([results[index] for index in range(len(rows))])


def voters(pack: Pack, experts: Experts, batch_size: int) -> Encoder:
    pack.verified(experts)
    identity = experts.sha256, experts.alpha, experts.rank, experts.count, experts.shared_layers, experts.calibration
    return Encoder(session(experts.base, identity, lambda graph: build_voters(graph, pack, experts)), batch_size)


def embedder(base: Base, batch_size: int) -> Encoder:
    return Encoder(session(base, "mean", lambda graph: build_embedder(graph, base)), batch_size)


def masked_lm(base: Base, mask: int, batch_size: int) -> Encoder:
    return Encoder(session(base, "cloze", lambda graph: build_masked_lm(graph, base, mask)), batch_size)
