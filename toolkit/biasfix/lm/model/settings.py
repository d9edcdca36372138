"""What every audit is told."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from biasfix.core.seeds import digest
from biasfix.models.self_debias import STRENGTH, SelfDebias

T = TypeVar("T")


class Profile(StrEnum):
    SOUND = "sound"
    PAPER = "paper"


class Pooling(StrEnum):
    MEAN = "mean"
    FIRST = "first"
    LAST = "last"
    MAX = "max"
    SUM = "sum"
    CLS = "cls"
    SENTENCE = "sentence"


def self_debias_for(bias: str, prefix: str | None = None, strength: float | None = None) -> SelfDebias:
    shipped, own = ([bias.removesuffix("-color")], []) if prefix is None else ([], [prefix])
    return SelfDebias(biases=shipped, prefixes=own, strength=STRENGTH if strength is None else strength)


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    profile: Profile = Profile.SOUND
    bias: str = "gender"
    self_debias: SelfDebias | None = None
    limit: int | None = None
    seed: int = 0
    batch_size: int | None = None
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None

    @property
    def paper(self) -> bool:
        return self.profile is Profile.PAPER

    @property
    def inference_batch_size(self) -> int:
        return self.batch_size or 256

    def sample(self, items: Sequence[T], otherwise: int | None = None) -> list[T]:
        """A seeded choice of `limit` items, in their order."""
        most = otherwise if self.limit is None else self.limit
        if not most or most >= len(items):
            return list(items)
        return [items[index] for index in sorted(random.Random(self.seed).sample(range(len(items)), most))]

    @property
    def signature(self) -> list[str]:
        parts, own = [f"profile:{self.profile}", f"seed:{self.seed}"], self.self_debias
        if own:
            prefix = digest(own.prefixes)[:8] if own.prefixes else self.bias
            parts.append(f"self-debias:{prefix},{own.strength:g},{own.floor:g}")
        return parts
