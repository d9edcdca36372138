"""The values that biasfix returns. Offsets count code points in the original text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import msgspec

RewriteStatus = Literal["rewritten", "unchanged", "skipped", "partial", "failed"]


@dataclass(frozen=True)
class Words:
    """Words that carry a sentence's bias."""

    start: int
    end: int


@dataclass(frozen=True)
class Term:
    """A term of the word list or of a policy, as the text has it, and its neutral form if there is one."""

    text: str
    neutral: str | None


@dataclass(frozen=True, kw_only=True)
class Span:
    """A flagged sentence. `score` and `votes` are the experts', even if `source` is "terms"."""

    start: int
    end: int
    score: float
    votes: int
    labels: list[str]
    words: list[Words] = field(default_factory=list)  # in order, and inside the span
    target: str | None = None  # "women", "men", "trans" or "both"; None if the pack cannot tell
    source: str = "experts"  # "terms" if they are all that is wrong with it, or the chat model that decided
    terms: list[Term] = field(default_factory=list)

    def parts(self) -> Iterator[tuple[int, int, bool]]:
        """The span cut at its words: each part's start and end, and whether it is one of `words`."""
        cuts = [self.start, *(offset for words in self.words for offset in (words.start, words.end)), self.end]
        return ((start, end, index % 2 == 1) for index, (start, end) in enumerate(pairwise(cuts)))


@dataclass(frozen=True, kw_only=True)
class Bias:
    """The verdict on a text. Unless `status` is "ok", `biased` is None and there is a `reason`."""

    status: Literal["ok", "empty", "unsupported", "error"]
    lang: str | None = None
    biased: bool | None = None
    score: float | None = None
    votes: int | None = None
    experts: int | None = None
    labels: list[str] = field(default_factory=list)
    label_scores: dict[str, float] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Edit:
    """Replace the original's characters from `start` to `end` with `new`."""

    start: int
    end: int
    new: str


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One attempt at the sentence from `start` to `end`. It passed if `problems` is empty."""

    start: int
    end: int
    text: str
    temperature: float
    problems: list[str]
    score: float | None
    chosen: bool
    confidence: float | None = None  # None if an exact check refused it first
    surprise: float | None = None
    similarity: float | None = None  # only in rows resumed from a journal of release 0.1.0


@dataclass(frozen=True, kw_only=True)
class Rewrite:
    """The text with its flagged sentences rewritten. Whatever was not fixed has a `reason`."""

    status: RewriteStatus
    text: str | None
    edits: list[Edit] = field(default_factory=list)
    reason: str | None = None
    confidence: float | None = None  # the critic's lowest among the rewritten sentences; an exact edit has none
    candidates: list[Candidate] | None = None


@dataclass(frozen=True, kw_only=True)
class Record:
    """One text and what was found in it."""

    text: str | None
    bias: Bias
    rewrite: Rewrite | None = None

    def to_dict(self) -> dict[str, Any]:
        """The record as the command writes it in JSON."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        rewrite = fields["rewrite"] or {}
        for part in (*(rewrite.get("candidates") or ()), fields["bias"], rewrite, fields):
            for optional in ("reason", "confidence", "similarity", "candidates", "rewrite"):
                if optional in part and part[optional] is None:
                    del part[optional]
        return fields
