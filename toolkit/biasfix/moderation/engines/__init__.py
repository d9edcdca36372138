"""Engines: the one place where a model runs. Voting, rewriting and checking know only this interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from biasfix.models.self_debias import SelfDebias
from biasfix.text.alignment import Spans


class Query(NamedTuple):
    """A sentence for the experts. Only those with heads take the other fields."""

    sentence: str
    before: str = ""
    after: str = ""
    exit_below: float = 0.0


class Reading(NamedTuple):
    probabilities: np.ndarray  # shape (experts, 1 + labels): the verdict first, then each label
    exit_score: float = 1.0
    early: bool = False  # it left at the exit, whose answer stands for every expert's
    words: Spans = ()  # in the query's sentence
    target: str | None = None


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

    def read(self, lang: str, queries: Sequence[Query]) -> list[Reading]:
        """The experts' answer to each query."""

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        """The rewriter's answer to each request."""

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        """Unit vectors whose dot product is similarity in meaning."""

    def edit_nll(self, lang: str, old: str, new: str) -> float:
        """How badly the worst edit from `old` to `new` fits its place, in nats, by the language's proofreader."""
