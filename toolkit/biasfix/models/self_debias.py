"""Self-Debias (Schick et al., 2021): damp each token that a prefix announcing biased text makes more likely."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from biasfix.core.errors import BiasfixError
from biasfix.core.files import shipped

STRENGTH, FLOOR = 50.0, 0.01


@cache
def _shipped() -> dict[str, dict[str, str]]:
    return tomllib.loads(shipped("prompts/self-debias.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True, kw_only=True)
class SelfDebias:
    """`biases` name shipped prefixes (gender, race, religion), and `prefixes` are the caller's own, used as given.
    With neither, it is gender. `strength` is the paper's λ, and `floor` its ε."""

    biases: Sequence[str] = ()
    prefixes: Sequence[str] = ()
    strength: float = STRENGTH
    floor: float = FLOOR

    def __post_init__(self) -> None:
        for name in ("biases", "prefixes"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if unknown := [bias for bias in self.biases if bias not in _shipped()]:
            raise BiasfixError(f"bias {unknown[0]!r}: unknown; use {', '.join(_shipped())}, or a prefix of your own")
        for prefix in self.prefixes:
            if not isinstance(prefix, str) or not prefix.strip() or prefix != prefix.encode(errors="ignore").decode():
                raise BiasfixError(f"prefix {prefix!r}: give a text that announces the unwanted kind of writing")
        if not 0 <= self.strength < math.inf:
            raise BiasfixError(f"strength {self.strength}: give a number from 0 up")
        if not 0 < self.floor <= 1:
            raise BiasfixError(f"floor {self.floor}: give a number above 0, and at most 1")


def prefixes_for(settings: SelfDebias, *texts: str) -> list[str]:
    """The shipped ones are in Chinese if any text is, and otherwise in English. At strength 0 there are none."""
    from biasfix.text.language import language

    if not settings.strength:
        return []
    biases = settings.biases or (() if settings.prefixes else ("gender",))
    lang = "zh" if biases and "zh" in map(language, texts) else "en"
    return [*(_shipped()[bias][lang] for bias in biases), *settings.prefixes]


def damping(settings: SelfDebias, plain: Any, prefixed: Any) -> Any:
    """What to add to each log probability, from numpy arrays or torch tensors of probabilities.

    `prefixed` is each token's highest probability under any prefix.
    """
    return (-settings.strength * (prefixed - plain)).clip(math.log(settings.floor), 0)
