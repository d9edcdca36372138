"""Running the encoder graphs: the experts, and the two small models that check a rewrite."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.bert import build_embedder, build_masked_lm, build_voters
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import Pack

_BATCH_TOKENS = 512  # in one batch; more is no faster, and takes memory
_CONTEXT = 14  # tokens on each side of the hidden one; grammar is local, and the cost stays flat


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


class ClozeScorer:
    """How badly an edit fits its sentence, asked of a masked language model one hidden token at a time."""

    def __init__(self, base: Base, batch_size: int) -> None:
        self._tokenizer = hub.tokenizer(base)
        if (mask := self._tokenizer.token_to_id("[MASK]")) is None:
            raise ModelError(f"{base.name}: no [MASK] token", "pass a pretrained BERT as the pack's proofreader")
        self._mask = mask
        self._fill = Encoder(session(base, "cloze", lambda graph: build_masked_lm(graph, base, mask)), batch_size)

    def edit_nll(self, old: str, new: str) -> float:
        """The worst edit's cost in nats: the mean NLL of its new tokens, plus the rise in its two neighbours' NLL.

        The neighbours reveal a cut in mid-word. A sum over the new tokens would punish a fix for being unexpected.
        """
        before, after = self._tokenizer.encode(old).ids, self._tokenizer.encode(new).ids
        worst = 0.0
        for kind, old_start, old_end, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if kind != "equal":
                rise = self._nll(after, (start - 1, end)) - self._nll(before, (old_start - 1, old_end))
                worst = max(worst, rise + self._nll(after, range(start, end)) / max(1, end - start))
        return worst

    def _nll(self, ids: list[int], positions: Sequence[int]) -> float:
        first, *text, last = ids
        inside = [position - 1 for position in positions if 0 < position <= len(text)]
        if not inside:
            return 0.0
        rows = [
            [first, *text[max(0, index - _CONTEXT) : index], self._mask, *text[index + 1 : index + 1 + _CONTEXT], last]
            for index in inside
        ]
        return -float(self._fill(rows)[np.arange(len(rows)), [text[index] for index in inside]].sum())
