"""What an instruction model's experts are asked, as token ids, and how their answer is read."""

from collections.abc import Sequence

import numpy as np

from biasfix.models.chat import ChatTokenizer
from biasfix.models.hub import Base


class VotePrompt:
    """`answers` are the tokens for no, for yes, and for each label."""

    def __init__(self, base: Base, before: str, after: str, answers: Sequence[int]) -> None:
        self._chat = ChatTokenizer(base)
        self.answers = list(answers)
        self.prefix, self._suffix = self._chat.template(before), self._chat.template(after)
        # The verdict is yes against no; a label is its word against a bare yes. As differences, they come out the same
        # from logits and from log probabilities.
        self.contrasts = np.eye(len(answers), dtype=np.float32)[1:]
        self.contrasts[0, 0] = self.contrasts[1:, 1] = -1

    def rows(self, sentence: str, window: int, overlap: int = 0) -> list[list[int]]:
        """What follows the prefix: one row, or several overlapping ones for a sentence of very many tokens."""
        ids = self._chat.encode(sentence)
        starts = range(0, max(1, len(ids) - overlap), window - overlap)
        return [ids[start : start + window] + self._suffix for start in starts]
