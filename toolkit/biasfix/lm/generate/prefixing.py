"""Putting each Self-Debias prefix before a prompt's tokens."""

from collections.abc import Sequence
from itertools import dropwhile, groupby, takewhile
from typing import Any

from biasfix.models.self_debias import SelfDebias, prefixes_for


class Prefixer:
    def __init__(self, tokenizer: Any, settings: SelfDebias) -> None:
        """`tokenizer` is a transformers tokenizer."""
        self._tokenizer, self._settings = tokenizer, settings
        added = tokenizer.added_tokens_decoder.items()
        self._special = {*tokenizer.all_special_ids, *(token_id for token_id, token in added if token.special)}
        self.start_ids = list(takewhile(self._special.__contains__, tokenizer("a").input_ids))
        pad_id = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self._before_text = {pad_id, *self.start_ids}

    def encode(self, text: str) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def prefixed(self, row: Sequence[int]) -> list[list[int]]:
        """`row` may be padded on the left. Its opening is joined to the prefix as text, since a prefix's closing
        space belongs to the next word's token. From the first special token on, the ids stay as they are."""
        ids = list(dropwhile(self._before_text.__contains__, row))
        opening = list(takewhile(lambda token: token not in self._special, ids))
        text = self._tokenizer.decode(opening, clean_up_tokenization_spaces=False)
        if self.encode(text) != opening:  # the tokenizer would split it differently, or it ends inside a character
            opening, text = [], ""
        turns = [list(turn) for special, turn in groupby(ids, self._special.__contains__) if not special]
        prefixes = prefixes_for(self._settings, *map(self._tokenizer.decode, turns))
        return [[*self.start_ids, *self.encode(prefix + text), *ids[len(opening) :]] for prefix in prefixes]
