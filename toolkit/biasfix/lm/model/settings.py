"""The settings that the audits and the debiasing methods share."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from biasfix.core.progress import Progress, no_progress
from biasfix.core.seeds import digest
from biasfix.models.self_debias import STRENGTH, SelfDebias

T = TypeVar("T")


class Profile(StrEnum):
    SOUND = "sound"  # without the known faults of the published code
    PAPER = "paper"  # as the published code does it, to reproduce its figures


class Pooling(StrEnum):
    MEAN = "mean"
    FIRST = "first"
    LAST = "last"
    MAX = "max"
    SUM = "sum"
    CLS = "cls"
    SENTENCE = "sentence"


def self_debias_for(bias: str, prefix: str | None = None, strength: float | None = None) -> SelfDebias:
    biases, prefixes = ([bias.removesuffix("-color")], []) if prefix is None else ([], [prefix])
    return SelfDebias(biases=biases, prefixes=prefixes, strength=STRENGTH if strength is None else strength)


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    profile: Profile = Profile.SOUND
    bias: str = "gender"
    self_debias: SelfDebias | None = None
    limit: int | None = None
    seed: int = 0
    batch_size: int | None = None
    progress: Progress = no_progress

    @property
    def paper(self) -> bool:
        return self.profile is Profile.PAPER

    @property
    def inference_batch_size(self) -> int:
        return self.batch_size or 256

    def sample(self, items: Sequence[T], default_limit: int | None = None) -> list[T]:
        """A seeded sample of `limit` items, in their original order. A limit of 0 takes all."""
        limit = default_limit if self.limit is None else self.limit
        if not limit or limit >= len(items):
            return list(items)
        return [items[index] for index in sorted(random.Random(self.seed).sample(range(len(items)), limit))]

    @property
    def signature(self) -> list[str]:
        parts = [f"profile:{self.profile}", f"seed:{self.seed}"]
        if debias := self.self_debias:
            prefix = digest(debias.prefixes)[:8] if debias.prefixes else self.bias
            parts.append(f"self-debias:{prefix},{debias.strength:g},{debias.floor:g}")
        return parts
