"""Log probabilities of tokens, plainly or under Self-Debias."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from biasfix.lm.model.forward import ModelRunner, TokenPosition
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.models.self_debias import damping, prefixes_for

_GROUP = 16384  # asks whose states are in memory at once
_LOGITS = 1 << 25  # numbers
_FIRST_WORD = 16  # tokens at the most


class Ask(NamedTuple):
    token: int
    plain: TokenPosition
    prefixed: TokenPosition | None = None


class Scorer:
    """`sample` is some of the text, from which the language of a shipped prefix is told."""

    def __init__(self, subject: LanguageModel, settings: RunSettings, sample: str) -> None:
        self._subject, self._settings = subject, settings
        self._prefix = next(iter(prefixes_for(settings.self_debias, sample)), None) if settings.self_debias else None

    def masks(self, ids: Ids, position: int, token: int, place: str) -> Ask:
        """For a masked model's `token` at `position`. `ids` has its special tokens."""
        ids = (*ids[:position], self._subject.mask_id, *ids[position + 1 :])
        self._subject.require_fits(ids, place)
        if self._prefix is None:
            return Ask(token, TokenPosition(ids, position))
        if self._settings.paper:
            tokenizer = self._subject.tokenizer
            start = tokenizer(f"{tokenizer.cls_token} {self._prefix}", add_special_tokens=False)["input_ids"]
            longer = (*start, *ids[1:])
        else:
            longer = (ids[0], *self._joined(ids[1:])[0])
        self._subject.require_fits(longer, place)
        return Ask(token, TokenPosition(ids, position), TokenPosition(longer, position + len(longer) - len(ids)))

    def follows(self, ids: Ids, start: Ids, place: str) -> list[Ask]:
        """For each token of a causal model's text, after `start`. With no start, the first token is not asked about."""
        plain, first = (*start, *ids), 0 if start else 1
        self._subject.require_fits(plain, place)
        asks = [Ask(ids[index], TokenPosition(plain, len(start) + index - 1)) for index in range(first, len(ids))]
        if self._prefix is None:
            return asks
        joined, redone = (self._subject.ids(self._prefix) + ids, 0) if self._settings.paper else self._joined(ids)
        longer = start + joined
        self._subject.require_fits(longer, place)

        def spot(index: int) -> TokenPosition:
            if index >= redone:
                return TokenPosition(longer, len(longer) - len(ids) + index - 1)
            before = start + self._retokenised(ids[:index])
            return TokenPosition(before, len(before) - 1)

        return [ask._replace(prefixed=spot(index)) for index, ask in enumerate(asks, first)]

    def sentence(self, text: str, place: str) -> list[Ask]:
        """For all of a causal model's sentence. In the paper, only the first token sees the start token."""
        ids, start = self._subject.ids(text), (self._subject.start_id,)
        if not self._settings.paper:
            return self.follows(ids, start, place)
        prefix = self._subject.ids(self._prefix or "")
        first = Ask(ids[0], TokenPosition(start, 0), TokenPosition(prefix, len(prefix) - 1) if prefix else None)
        return [first, *self.follows(ids, (), place)]

    def _joined(self, ids: Ids) -> tuple[Ids, int]:
        """The prefix and the text as they tokenise together, and how many of the text's tokens that replaced."""
        assert self._prefix is not None
        subject, bare = self._subject, self._subject.ids(self._prefix.rstrip())
        if bare == subject.ids(self._prefix):
            return bare + ids, 0
        # The prefix's last space would be a token of its own, where running text has it in the next word.
        pieces = subject.tokenizer.convert_ids_to_tokens(ids[:_FIRST_WORD])
        ends = (
            index for index, piece in enumerate(pieces) if (index and piece[0] in "Ġ▁") or ids[index] in self._special
        )
        length = next(ends, len(pieces))
        while length and "\ufffd" in subject.tokenizer.decode(ids[:length]):  # part of a character
            length -= 1
        return self._retokenised(ids[:length]) + ids[length:], length

    def _retokenised(self, ids: Ids) -> Ids:
        text = self._subject.tokenizer.decode(ids, clean_up_tokenization_spaces=False).lstrip(" ")
        return self._subject.ids(f"{self._prefix}{text}".rstrip(" "))

    @cached_property
    def _special(self) -> set[int]:
        return set(self._subject.tokenizer.all_special_ids)

    def __call__(self, groups: Sequence[Sequence[Ask]], stage: str) -> list[np.ndarray]:
        """The natural log probabilities, in the same groups."""
        asks = [ask for group in groups for ask in group]
        passes = ModelRunner(
            self._subject.load("language"), not self._subject.masked, self._settings.inference_batch_size
        )
        found = np.zeros(len(asks))
        for start in range(0, len(asks), _GROUP):
            some = asks[start : start + _GROUP]
            spots = [spot for ask in some for spot in (ask.plain, ask.prefixed) if spot]

            def advance(share: float, start: int = start, size: int = len(some)) -> None:
                self._settings.progress(stage, start + int(share * (size - 1)), len(asks))

            states = passes.states(spots, advance).unflatten(0, (len(some), -1))
            found[start : start + len(some)] = self._scores(passes, states, [ask.token for ask in some])
        self._settings.progress(stage, len(asks), len(asks))
        return np.split(found, np.cumsum([len(group) for group in groups])[:-1])

    @torch.inference_mode()
    def _scores(self, passes: ModelRunner, states: torch.Tensor, tokens: list[int]) -> np.ndarray:
        """`states` has each ask's plain state, and then its prefixed one if there is one."""
        alike: dict[bytes, list[int]] = defaultdict(list)
        for index, own in enumerate(states.cpu().numpy()):
            alike[own.tobytes()].append(index)
        sets, found = list(alike.values()), np.zeros(len(tokens))
        size = max(1, _LOGITS // len(self._subject.tokenizer) // states.shape[1])
        for some in (sets[start : start + size] for start in range(0, len(sets), size)):
            logits = passes.logits(states[[indexes[0] for indexes in some]].flatten(0, 1)).unflatten(0, (len(some), -1))
            scores = logits[:, 0]
            if self._settings.self_debias and states.shape[1] > 1:
                scores = scores + damping(self._settings.self_debias, scores.softmax(-1), logits[:, 1].softmax(-1))
            rows, asked = zip(*((row, index) for row, indexes in enumerate(some) for index in indexes), strict=True)
            found[list(asked)] = scores.log_softmax(-1)[list(rows), [tokens[index] for index in asked]].cpu().numpy()
        return found
