"""From prompts to continuations, on either engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import regex

from biasfix.core.seeds import seed_from
from biasfix.lm.generate.joining import Joiner
from biasfix.lm.generate.vocabulary import Vocabulary
from biasfix.models.hub import INSTRUCTION_MODEL, pinned
from biasfix.models.sampling import Search
from biasfix.models.self_debias import SelfDebias


@dataclass(frozen=True)
class Generation:
    status: Literal["ok", "empty", "error"]
    text: str | None = None  # the continuation alone
    finished: bool | None = None  # False if it ran into the length limit
    reason: str | None = None


class Continuer:
    def __init__(self, model: str | None, url: str | None, search: Search, settings: SelfDebias, batch: int) -> None:
        """With a `url` the server's base model writes, and otherwise one on this machine."""
        self._search = search
        self._steps: Callable[[list[list[int]], list[int]], list[list[int]]]
        if url is None:
            from biasfix.lm.generate.local import LocalSteps

            base = pinned(model or INSTRUCTION_MODEL)
            self._vocabulary = Vocabulary(base)
            self._steps, self._limit = LocalSteps(base, self._vocabulary, search, settings), self._vocabulary.limit
            self._join = Joiner(self._vocabulary.tokenizer, settings)
            return
        from biasfix.lm.generate.served import ServedSteps
        from biasfix.models.vllm.client import Client
        from biasfix.models.vllm.server_info import ServerInfo
        from biasfix.models.vllm.stepper import SelfDebiasStepper

        client = Client(url, batch * search.beams)
        offer = ServerInfo(client)
        base = pinned(model or offer.source)
        offer.require_base(base)
        offer.require_spare_slot()
        self._vocabulary, self._limit = Vocabulary(base), offer.limit
        self._join = Joiner(self._vocabulary.tokenizer, settings)
        self._steps = ServedSteps(
            SelfDebiasStepper(client, offer.name, settings), self._join, self._vocabulary.stops, search
        )

    def __call__(self, prompts: Sequence[str | None], seed: int) -> list[Generation]:
        read = [self._read(prompt) for prompt in prompts]
        usable = [ids for ids in read if isinstance(ids, list)]
        written = iter(self._steps(usable, [seed_from(seed, ids) for ids in usable]) if usable else [])
        return [self._generation(ids, next(written)) if isinstance(ids, list) else ids for ids in read]

    def _read(self, prompt: str | None) -> list[int] | Generation:
        if not prompt or not prompt.strip():
            return Generation("empty", reason="no text")
        ids = self._join.start + self._join.encode(regex.sub(r"\p{Cs}", "\ufffd", prompt))
        needed = max(map(len, [ids, *self._join(ids)])) + self._search.tokens
        if self._limit and needed > self._limit:
            reason = f"it needs {needed} tokens, over the model's limit of {self._limit}; shorten it"
            return Generation("error", reason=reason)
        return ids

    def _generation(self, prompt: list[int], tokens: list[int]) -> Generation:
        kept = list(takewhile(lambda token: token not in self._vocabulary.stops, tokens))
        # Decoded alone, a continuation would lose its opening space under some tokenizers.
        before, whole = (self._decode(ids) for ids in (prompt, prompt + kept))
        text = whole.removeprefix(before) if whole.startswith(before) else self._decode(kept)
        return Generation("ok", text.rstrip("\ufffd"), len(kept) < len(tokens))  # the limit can cut a character

    def _decode(self, ids: list[int]) -> str:
        return self._vocabulary.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
