"""Self-Debias (Schick et al., 2021): damp each token that a prefix announcing biased text makes more likely."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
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
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        if unknown := [bias for bias in self.biases if bias not in _shipped_prefixes()]:
            raise UsageError(
                f"bias {unknown[0]!r}: unknown", f"use {', '.join(_shipped_prefixes())}, or your own prefix"
            )
        for prefix in self.prefixes:
            if not isinstance(prefix, str) or not prefix.strip() or prefix != prefix.encode(errors="ignore").decode():
                raise UsageError(f"prefix {prefix!r}: not valid", "pass a text that announces the unwanted writing")
        if not 0 <= self.strength < math.inf:
            raise UsageError(f"strength {self.strength}: out of range", "pass a number from 0 up")
        if not 0 < self.floor <= 1:
            raise UsageError(f"floor {self.floor}: out of range", "pass a number above 0, and at most 1")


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
