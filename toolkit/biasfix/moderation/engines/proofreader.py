"""How badly an edit fits its sentence, asked of a masked language model one hidden token at a time."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.models import hub
from biasfix.models.hub import Base

_CONTEXT = 14  # tokens on each side of the hidden one; grammar is local, and the cost stays flat


class ClozeScorer:
    def __init__(self, base: Base, batch_size: int) -> None:
        from biasfix.moderation.engines.int8.encoders import filler

        self._tokenizer = hub.tokenizer(base)
        if (mask := self._tokenizer.token_to_id("[MASK]")) is None:
            raise BiasfixError(f"{base.name}: no [MASK] token; give a pretrained BERT as the pack's proofreader")
        self._mask, self._fill = mask, filler(base, mask, batch_size)

    def edit_nll(self, old: str, new: str) -> float:
        """The worst edit's cost in nats: the mean of its new tokens, and all that its two neighbours lose.

        The neighbours show a bad cut. A sum over the new tokens would punish a fix for being unexpected.
        """
        before, after = self._tokenizer.encode(old).ids, self._tokenizer.encode(new).ids
        worst = 0.0
        for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if kind != "equal":
                lost = self._cost(after, (c - 1, d)) - self._cost(before, (a - 1, b))
                worst = max(worst, lost + self._cost(after, range(c, d)) / max(1, d - c))
        return worst

    def _cost(self, ids: list[int], places: Sequence[int]) -> float:
        first, *text, last = ids
        inside = [place - 1 for place in places if 0 < place <= len(text)]
        if not inside:
            return 0.0
        rows = [
            [first, *text[max(0, at - _CONTEXT) : at], self._mask, *text[at + 1 : at + 1 + _CONTEXT], last]
            for at in inside
        ]
        return -float(self._fill(rows)[np.arange(len(rows)), [text[at] for at in inside]].sum())
