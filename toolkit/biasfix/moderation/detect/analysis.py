"""The experts' vote on each sentence of a text, and the verdict on the whole."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import regex

from biasfix.core.records import Bias, Span, Term, Words
from biasfix.moderation.packs.manifest import VERDICT
from biasfix.text.alignment import Spans
from biasfix.text.segments import Segment
from biasfix.text.terms.finder import Match

_BEYOND_CODE_PAGE = regex.compile(r"[^\x00-\u024f\u2000-\u2122\ufffd]")  # no Western code page has these
_QUESTION = regex.compile(r"(?<![@#\w])\d*+\p{L}\w*+[ .!\"')]*+\?[?! ]*+")  # a word and its own question marks


@dataclass(frozen=True)
class Vote:
    biased: bool
    score: float
    votes: int
    experts: int
    labels: tuple[str, ...]  # the kinds of bias if it is biased; never empty
    label_scores: dict[str, float]
    allowed: bool = False  # the sentence would be flagged, but a policy lets it pass
    words: Spans = ()  # the words that carry the bias, as offsets into `Sentence.text`
    target: str | None = None
    source: str = "experts"  # or "terms", or the chat model that decided
    reason: str | None = None  # that model's
    needs_context: bool = False  # it is biased only beside its neighbours
    exit_score: float = 1.0
    early: bool = False  # the exit passed it as plainly harmless, and the scores are the exit's


def count_votes(probabilities: np.ndarray, labels: list[str], thresholds: dict[str, float]) -> Vote:
    """Decide on one sentence from an array of shape (experts, 1 + labels).

    The median reaches a threshold when most experts do; an even split is settled by the two nearest the middle.
    """
    probabilities = probabilities.round(4)  # decide on the figures that are shown
    score, *medians = (round(float(median), 4) for median in np.median(probabilities, axis=0))
    label_scores = dict(zip(labels, medians, strict=True))
    return Vote(
        biased=score >= thresholds[VERDICT],
        score=score,
        votes=int((probabilities[:, 0] >= thresholds[VERDICT]).sum()),
        experts=len(probabilities),
        labels=choose_labels(label_scores, thresholds),
        label_scores=label_scores,
    )


def choose_labels(scores: dict[str, float], thresholds: dict[str, float]) -> tuple[str, ...]:
    """Those that reach their threshold, or else the highest."""
    reached = tuple(label for label in scores if scores[label] >= thresholds[label])
    return reached or (max(scores, key=scores.__getitem__),)


@dataclass(frozen=True, kw_only=True)
class Sentence(Segment):
    lang: str
    vote: Vote | None  # None in a language that the pack lacks
    terms: tuple[Match, ...] = ()
    before: str = ""  # its neighbours in the same text and language
    after: str = ""

    @property
    def key(self) -> Hashable:
        """Sentences with the same key get the same rewrite."""
        vote = self.vote and (self.vote.labels, self.vote.score, self.vote.needs_context)
        return self.text, self.context, self.code, self.terms, self.before, self.after, vote

    def locate(self, start: int, end: int) -> Words:
        """Where `text[start:end]`, which must not be empty, lies in the original text."""
        if self.context is None:
            return Words(self.start + start, self.start + end)
        shift = self.start - self.context.starts[0]
        return Words(shift + self.context.starts[start], shift + self.context.ends[end - 1])


@dataclass(frozen=True)
class Analysis:
    text: str | None
    sentences: list[Sentence] = field(default_factory=list)  # those that have words
    error: str | None = None

    @property
    def flagged(self) -> list[Sentence]:
        return [sentence for sentence in self.sentences if sentence.vote and sentence.vote.biased]

    @property
    def ranked(self) -> list[Sentence]:
        """The judged sentences, from the highest score down."""
        judged = [(sentence.vote.score, sentence) for sentence in self.sentences if sentence.vote]
        return [sentence for _, sentence in sorted(judged, key=lambda pair: -pair[0])]

    @property
    def label_scores(self) -> dict[str, float]:
        """Each label's highest score among the flagged sentences, or else in the highest sentence."""
        scores = [sentence.vote.label_scores for sentence in self.flagged or self.ranked[:1] if sentence.vote]
        return {label: max(by_label[label] for by_label in scores) for label in scores[0]} if scores else {}

    @property
    def unjudged(self) -> str | None:
        """The reason why some sentences were not judged, if any were not."""
        left = [sentence for sentence in self.sentences if sentence.vote is None]
        if not left:
            return None
        others = f" and {len(left) - 1} more" if left[1:] else ""
        first = left[0]
        return f"the pack has no experts for language {first.lang!r} (characters {first.start}-{first.end}{others})"

    def bias(self, label_all: bool) -> Bias:
        if self.error:
            return Bias(status="error", reason=self.error)
        if self.text and _has_lost_its_letters(self.text) and not self.flagged:
            reason = "question marks stand for its letters; pass it as a file in UTF-8, not through an ASCII pipe"
            return Bias(status="unsupported", reason=reason)
        if not self.sentences:
            return Bias(status="empty", reason="no words to judge" if self.text and self.text.strip() else "no text")
        judged = [(sentence, sentence.vote) for sentence in self.sentences if sentence.vote]
        flagged = [(sentence, vote) for sentence, vote in judged if vote.biased]
        if not flagged and self.unjudged:  # a text is clean only if all of it was judged
            lang = next(sentence.lang for sentence in self.sentences if sentence.vote is None)
            return Bias(status="unsupported", lang=lang, reason=self.unjudged)
        by_experts = [pair for pair in flagged if pair[1].source != "terms"]
        not_allowed = [pair for pair in judged if not (flagged and pair[1].allowed)]
        highest, top = max(by_experts or not_allowed, key=lambda pair: pair[1].score)
        votes = [vote for _, vote in flagged] or [top]
        labels = [label for label in top.label_scores if any(label in vote.labels for vote in votes)]
        own_reason = self.unjudged or ("the policy allows it" if top.allowed else None)
        opinions = dict.fromkeys(vote.reason for _, vote in judged if vote.reason)
        return Bias(
            status="ok",
            lang=highest.lang,
            biased=bool(flagged),
            score=top.score,
            votes=top.votes,
            experts=top.experts,
            labels=labels if flagged or label_all else [],
            label_scores=self.label_scores,
            spans=[_span(sentence, vote) for sentence, vote in flagged],
            reason="; ".join(filter(None, [own_reason, *opinions])) or None,
        )


def _has_lost_its_letters(text: str) -> bool:
    """Windows PowerShell's pipes, and Excel's plain CSV, put ? for each character that their code page lacks."""
    marks = text.count("\ufffd")
    if text.count("?") + marks >= 4 and not _BEYOND_CODE_PAGE.search(text) and "?" in _QUESTION.sub("", text):
        marks += text.count("?")
    return marks >= 4 and marks >= 3 * sum(map(str.isalpha, text))


def _span(sentence: Sentence, vote: Vote) -> Span:
    return Span(
        start=sentence.start,
        end=sentence.end,
        score=vote.score,
        votes=vote.votes,
        labels=list(vote.labels),
        words=[sentence.locate(start, end) for start, end in _merged(vote.words)],
        target=vote.target,
        source=vote.source,
        terms=[Term(term.text, term.neutral) for term in sentence.terms],
    )


def _merged(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """In order, with overlapping ranges joined."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
