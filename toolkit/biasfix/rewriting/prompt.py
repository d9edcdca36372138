"""The rewriter's prompt as token ids, the same in training and in use."""

from collections.abc import Iterable

from biasfix.packs import hub
from biasfix.packs.manifest import Base, Label


class Prompt:
    def __init__(self, base: Base, before: str, after: str, labels: dict[str, Label]) -> None:
        self.tokenizer = hub.tokenizer(base)
        self._before, self._after, self._labels = before, after, labels

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def __call__(self, sentence: str, labels: Iterable[str]) -> list[int]:
        before = self._before.replace("{categories}", ", ".join(self._labels[label].cue for label in labels))
        self.tokenizer.encode_special_tokens = False  # only the template may hold special tokens
        try:
            head, tail = self.encode(before), self.encode(self._after)
        finally:
            self.tokenizer.encode_special_tokens = True
        return head + self.encode(sentence) + tail
