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
    pooled: bool = False  # whether the reading is to have its `pooled` states


class Reading(NamedTuple):
    probabilities: np.ndarray  # shape (experts, 1 + labels): the verdict first, then each label
    exit_score: float = 1.0
    early: bool = False  # it left at the exit, whose answer stands for every expert's
    words: Spans = ()  # in the query's sentence
    target: str | None = None
    pooled: Sequence[float] = ()  # the mean of the states after the shared layers


class Fork(NamedTuple):
    """The start of an answer that the rewriter passed over: a draft's first tokens, and then a different one."""

    tokens: tuple[int, ...] = ()
    surprise: float = 0.0  # so far
    regret: float = 0.0  # nats by which its turns were less likely than the tokens that were taken instead


@dataclass(frozen=True)
class Request:
    sentence: str
    labels: tuple[str, ...]
    temperature: float
    seed: int
    debias: SelfDebias | None = None
    start: Fork | None = None
    before: str = ""  # the neighbours, which only a chat model reads
    after: str = ""


@dataclass(frozen=True)
class Draft:
    text: str
    finished: bool  # False if the model ran into the length limit
    surprise: float  # the answer's negative log-likelihood in nats, less an allowance for each token
    forks: tuple[Fork, ...] | None = None  # the likeliest; None if the engine does not see the tokens passed over
    failure: str | None = None  # why a server gave no text


class Opinion(NamedTuple):
    """A chat model's verdict. If it gave none, `biased` is None and `reason` says why."""

    biased: bool | None
    labels: list[str]
    reason: str


class Engine(Protocol):
    window: int  # how many texts to pass at once, for the best speed
    can_self_debias: bool
    adviser: str | None  # the model that gives second opinions, if they were asked for

    def read(self, lang: str, queries: Sequence[Query]) -> list[Reading]:
        """The experts' answer to each query."""

    def advise(self, queries: Sequence[Query]) -> list[Opinion]:
        """The adviser's answer to each query."""

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        """The rewriter's answer to each request."""

    def criticize(self, lang: str, pairs: Sequence[tuple[str, str]]) -> list[list[float] | None]:
        """For each original and its draft, the critic's logit for each of `JUDGEMENTS`; None if they are too long."""
