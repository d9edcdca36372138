"""The rewriter's prompt as token ids, the same in training and in use."""

from collections.abc import Iterable

from biasfix.models.chat import ChatTokenizer
from biasfix.models.hub import Base
from biasfix.moderation.packs.manifest import Label


class RewritePrompt(ChatTokenizer):
    def __init__(self, base: Base, before: str, after: str, labels: dict[str, Label]) -> None:
        super().__init__(base)
        self._before, self._after, self._labels = before, after, labels

    def __call__(self, sentence: str, labels: Iterable[str]) -> list[int]:
        before = self._before.replace("{categories}", ", ".join(self._labels[label].cue for label in labels))
        return self.template(before) + self.encode(sentence) + self.template(self._after)
