"""Self-Debias (Schick et al., 2021): damp each token that a prefix announcing biased text makes more likely."""

import math
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile, groupby, takewhile
from numbers import Real
from typing import Any

from biasfix.core.errors import UsageError
from biasfix.core.files import shipped

STRENGTH = 50.0
FLOOR = 0.01


@cache
def _shipped_prefixes() -> dict[str, dict[str, str]]:
    return tomllib.loads(shipped("prompts/self-debias.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True, kw_only=True)
class SelfDebias:
    """`biases` name shipped prefixes (gender, race, religion), and `prefixes` are your own, used as written.
    With neither, the bias is gender. `strength` is the paper's λ, and `floor` its ε."""

    biases: Sequence[str] = ()
    prefixes: Sequence[str] = ()
    strength: float = STRENGTH
    floor: float = FLOOR

    def __post_init__(self) -> None:
        for name in ("biases", "prefixes"):
            value = getattr(self, name)
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            object.__setattr__(self, name, tuple(value) if is_several else (value,))
        if unknown := [bias for bias in self.biases if bias not in _shipped_prefixes()]:
            raise UsageError(f"bias {unknown[0]!r}: unknown", f"use {', '.join(_shipped_prefixes())}, or a prefix")
        for prefix in self.prefixes:
            if not isinstance(prefix, str) or not prefix.strip() or prefix != prefix.encode(errors="ignore").decode():
                raise UsageError(f"prefix {prefix!r}: not valid", "pass a text that announces the unwanted writing")
        if not (isinstance(self.strength, Real) and 0 <= self.strength < math.inf):
            raise UsageError(f"strength {self.strength!r}: out of range", "pass a number from 0 up")
        if not (isinstance(self.floor, Real) and 0 < self.floor <= 1):
            raise UsageError(f"floor {self.floor!r}: out of range", "pass a number above 0, and at most 1")


PLAIN_DECODING = SelfDebias(strength=0)


def prefixes_for(settings: SelfDebias, *texts: str) -> list[str]:
    """The prefixes to use; none at strength 0. Shipped ones are Chinese if any text is, and otherwise English."""
    from biasfix.text.language import language

    if not settings.strength:
        return []
    biases = settings.biases or (() if settings.prefixes else ("gender",))
    lang = "zh" if biases and "zh" in map(language, texts) else "en"
    return [*(_shipped_prefixes()[bias][lang] for bias in biases), *settings.prefixes]


def damping(settings: SelfDebias, plain: Any, prefixed: Any) -> Any:
    """What to add to each log probability, from numpy arrays or torch tensors of probabilities.

    `prefixed` is each token's highest probability under any prefix.
    """
    return (-settings.strength * (prefixed - plain)).clip(math.log(settings.floor), 0)


class Prefixer:
    """Puts each prefix before a prompt's tokens, with a transformers tokenizer."""

    def __init__(self, tokenizer: Any, settings: SelfDebias) -> None:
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
