"""What each kind of model reads, as token ids, the same in training and in use."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex
from tokenizers import AddedToken

from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.packs.manifest import Label

_TAG = regex.compile(r"<.+>|\[.+\]")
_NEIGHBOUR_TOKENS = 48  # of each neighbour, the nearest


class ChatTokenizer:
    """Only a template may hold control tokens. In a user's text, they stay text."""

    def __init__(self, base: Base) -> None:
        self.tokenizer = hub.tokenizer(base)
        # Some control tokens, such as <tool_call>, are not marked as special.
        added = self.tokenizer.get_added_tokens_decoder().values()
        tags = [token.content for token in added if not token.special and _TAG.fullmatch(token.content)]
        self.tokenizer.add_special_tokens([AddedToken(tag, special=True) for tag in tags])

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def template(self, text: str) -> list[int]:
        self.tokenizer.encode_special_tokens = False
        try:
            return self.encode(text)
        finally:
            self.tokenizer.encode_special_tokens = True

    def prefixed(self, text: str, ids: list[int]) -> list[int]:
        """`text` before `ids`, but after the token that opens every sequence, if the model has one."""
        start = int(ids[:1] == self.tokenizer.encode("").ids[:1])
        return ids[:start] + self.encode(text) + ids[start:]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)


class VotePrompt(ChatTokenizer):
    """What the experts are asked, and how they answer. `answers` are the tokens for no, for yes, and for each label."""

    def __init__(self, base: Base, before: str, after: str, answers: Sequence[int]) -> None:
        super().__init__(base)
        self.answers = list(answers)
        self.prefix, self._suffix = self.template(before), self.template(after)
        # The verdict is yes against no; a label is its word against a bare yes. As differences, they come out the same
        # from logits and from log probabilities.
        self.contrasts = np.eye(len(answers), dtype=np.float32)[1:]
        self.contrasts[0, 0] = self.contrasts[1:, 1] = -1

    def rows(self, sentence: str, window: int, overlap: int = 0) -> list[list[int]]:
        """What follows the prefix: one row, or several overlapping ones for a sentence of very many tokens."""
        ids = self.encode(sentence)
        starts = range(0, max(1, len(ids) - overlap), window - overlap)
        return [ids[start : start + window] + self._suffix for start in starts]


class RewritePrompt(ChatTokenizer):
    def __init__(self, base: Base, before: str, after: str, labels: dict[str, Label]) -> None:
        super().__init__(base)
        self._before, self._after, self._labels = before, after, labels

    def __call__(self, sentence: str, labels: Iterable[str]) -> list[int]:
        before = self._before.replace("{categories}", ", ".join(self._labels[label].cue for label in labels))
        return self.template(before) + self.encode(sentence) + self.template(self._after)


class Window(NamedTuple):
    ids: list[int]
    offsets: list[tuple[int, int]]  # of the leading tokens, which are the sentence's own; a special token's is empty


class EncoderPrompt:
    """What an encoder reads: the sentence, and then the one before it and the one after it, if it has either."""

    def __init__(self, base: Base, window: int, overlap: int = 0) -> None:
        self._window = window
        self._tokenizer = hub.tokenizer(base)
        self._tokenizer.enable_truncation(window, stride=overlap)

    def windows(self, sentence: str, before: str = "", after: str = "") -> list[Window]:
        """A very long sentence becomes several overlapping windows."""
        first = self._tokenizer.encode(sentence)
        context = []
        if before or after:
            earlier, later = (self._tokenizer.encode(text, add_special_tokens=False).ids for text in (before, after))
            separator = first.ids[-1]
            context = [*earlier[-_NEIGHBOUR_TOKENS:], separator, *later[:_NEIGHBOUR_TOKENS], separator]
        return [
            Window((window.ids + context)[: self._window], window.offsets) for window in (first, *first.overflowing)
        ]
