"""A prompt's tokens with each Self-Debias prefix before them."""

from collections.abc import Sequence
from itertools import dropwhile, groupby, takewhile
from typing import Any

from biasfix.models.self_debias import SelfDebias, prefixes_for


class Joiner:
    def __init__(self, tokenizer: Any, settings: SelfDebias) -> None:
        """`tokenizer` is one of transformers'."""
        self._tokenizer, self._settings = tokenizer, settings
        added = tokenizer.added_tokens_decoder.items()
        self._special = {*tokenizer.all_special_ids, *(token for token, about in added if about.special)}
        self.start = list(takewhile(self._special.__contains__, tokenizer("a").input_ids))
        padding = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self._filler = {padding, *self.start}

    def encode(self, text: str) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def __call__(self, row: Sequence[int]) -> list[list[int]]:
        """`row` may be padded on the left. Its opening text is joined to the prefix as text, since a prefix's closing
        space belongs to the next word's token. From the first special token on, the ids stay as they are."""
        ids = list(dropwhile(self._filler.__contains__, row))
        head = list(takewhile(lambda token: token not in self._special, ids))
        text = self._tokenizer.decode(head, clean_up_tokenization_spaces=False)
        if self.encode(text) != head:  # not as the tokenizer would cut it, or not whole characters
            head, text = [], ""
        turns = [list(turn) for special, turn in groupby(ids, self._special.__contains__) if not special]
        prefixes = prefixes_for(self._settings, *map(self._tokenizer.decode, turns))
        return [[*self.start, *self.encode(prefix + text), *ids[len(head) :]] for prefix in prefixes]
