"""Running the encoder graphs: the experts, and the two small models that check a rewrite."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.bert import build_embedder, build_lower, build_masked_lm, build_upper
from biasfix.moderation.engines.int8.sessions import session
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import Pack

_BATCH_TOKENS = 512  # in one batch; more is no faster, and takes memory
_CONTEXT = 14  # tokens on each side of the hidden one; grammar is local, and the cost stays flat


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
