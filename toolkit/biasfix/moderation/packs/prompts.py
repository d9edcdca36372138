"""What each kind of model reads, as token ids, the same in training and in use."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
import regex
from tokenizers import AddedToken

from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.packs.manifest import Label
from biasfix.text.normalization import normalize_for_rewriter, visible

_TAG = regex.compile(r"<.+>|\[.+\]")
_PLAIN_MARKS = str.maketrans("“”‘’—{}", "\"\"''-()")  # Chinese BERT has no token for the first five
POOLS = 3  # a critic pools the changes in the original, those in the draft, and the whole draft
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
        return self.opening(labels) + self.encode(sentence) + self.template(self._after)

    def opening(self, labels: Iterable[str]) -> list[int]:
        cues = ", ".join(self._labels[label].cue for label in labels)
        return self.template(self._before.replace("{categories}", cues))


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


class Pair(NamedTuple):
    ids: list[int]
    pools: np.ndarray  # shape (POOLS, tokens): each row takes the mean of some tokens' states


class CriticPrompt:
    """What a critic reads: the original and then the draft, with braces around each change in both."""

    def __init__(self, base: Base) -> None:
        self._tokenizer = hub.tokenizer(base)
        self._first, self._last = self._tokenizer.encode("").ids
        self._open, self._close = (self._tokenizer.encode(mark, add_special_tokens=False).ids for mark in "{}")
        self._limit = hub.config(base)["max_position_embeddings"] - 2  # RoBERTa reserves two

    def __call__(self, old: str, new: str) -> Pair | None:
        """None if the two are too long for the encoder."""
        texts = self._encode(old), self._encode(new)
        before: list[int] = []
        after: list[int] = []
        for kind, a, b, c, d in SequenceMatcher(None, *texts, autojunk=False).get_opcodes():
            for marked, tokens in ((before, texts[0][a:b]), (after, texts[1][c:d])):
                marked += tokens if kind == "equal" else self._open + tokens + self._close
        ids = [self._first, *before, self._last, *after, self._last]
        if len(ids) > self._limit:
            return None
        opens, closes = np.isin(ids, self._open), np.isin(ids, self._close)
        changed, in_draft = (opens.cumsum() > closes.cumsum()) | closes, np.arange(len(ids)) > len(before) + 1
        pools = np.array([changed & ~in_draft, changed & in_draft, in_draft], np.float32)
        return Pair(ids, pools / pools.sum(axis=1, keepdims=True).clip(min=1))

    def _encode(self, text: str) -> list[int]:
        # With a space before it, the first word has the same tokens as anywhere else.
        plain = " " + visible(normalize_for_rewriter(text)).translate(_PLAIN_MARKS)
        return self._tokenizer.encode(plain, add_special_tokens=False).ids
