"""Engines: the one place where a model runs. Voting, rewriting and checking know only this interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from biasfix.models.self_debias import SelfDebias


@dataclass(frozen=True)
class Request:
    sentence: str
    labels: tuple[str, ...]
    temperature: float
    seed: int
    debias: SelfDebias | None = None


@dataclass(frozen=True)
class Draft:
    text: str
    finished: bool  # False if the model ran into the length limit
    excess_nll: float  # the answer's negative log-likelihood in nats, less an allowance for each token


class Engine(Protocol):
    window: int  # how many texts to pass at once, for the best speed

    def probabilities(self, lang: str, sentences: Sequence[str]) -> np.ndarray:
        """Shape (sentences, experts, 1 + labels): the verdict first, then each label."""

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        """The rewriter's answer to each request."""

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        """Unit vectors whose dot product is similarity in meaning."""

    def edit_nll(self, lang: str, old: str, new: str) -> float:
        """How badly the worst edit from `old` to `new` fits its place, in nats, by the language's proofreader."""
