"""How badly an edit fits its sentence, asked of a masked language model one hidden token at a time."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base

_CONTEXT = 14  # tokens on each side of the hidden one; grammar is local, and the cost stays flat


class ClozeScorer:
    def __init__(self, base: Base, batch_size: int) -> None:
        from biasfix.moderation.engines.int8.encoders import masked_lm

        self._tokenizer = hub.tokenizer(base)
        if (mask := self._tokenizer.token_to_id("[MASK]")) is None:
            raise ModelError(f"{base.name}: no [MASK] token", "pass a pretrained BERT as the pack's proofreader")
        self._mask = mask
        self._fill = masked_lm(base, mask, batch_size)

    def edit_nll(self, old: str, new: str) -> float:
        """The worst edit's cost in nats: the mean NLL of its new tokens, plus the rise in its two neighbours' NLL.

        The neighbours reveal a cut in mid-word. A sum over the new tokens would punish a fix for being unexpected.
        """
        before, after = self._tokenizer.encode(old).ids, self._tokenizer.encode(new).ids
        worst = 0.0
        for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if kind != "equal":
                rise = self._nll(after, (c - 1, d)) - self._nll(before, (a - 1, b))
                worst = max(worst, rise + self._nll(after, range(c, d)) / max(1, d - c))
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
