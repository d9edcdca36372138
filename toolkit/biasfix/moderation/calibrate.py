"""Fitting a policy to rows that a moderator has reviewed."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass

from scipy.stats import binomtest

from biasfix.core.errors import BiasfixError
from biasfix.core.records import Record
from biasfix.formats.read.cells import is_missing, verdict_of
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import Row
from biasfix.moderation.policy import match_key
from biasfix.text.segments import segments

_STEP = 0.0001  # scores have four decimals


@dataclass(frozen=True)
class Reviewed:
    biased: bool  # the reviewer's word
    sentences: dict[str, float]  # with their scores

    @classmethod
    def of(cls, biased: bool, record: Record) -> "Reviewed":
        """`record` was judged at threshold 0, so that every sentence has a span."""
        plain = {segment.start: segment.text for segment in segments(record.text or "")}
        return cls(biased, {plain.get(span.start, ""): span.score for span in record.bias.spans})

    @property
    def score(self) -> float:
        return max(self.sentences.values())


def verdicts(rows: Iterable[Row], label: str) -> list[tuple[Row, bool]]:
    """The rows that have a verdict. An empty cell is a row that nobody has reviewed yet."""
    found, names = [], dict[str, None]()
    for row in rows:
        if row.problem:
            raise BiasfixError(f"{row.place}: {row.problem}")
        field = look_up(row.fields, [label])
        names = names or dict.fromkeys(row.fields)
        try:
            verdict = None if field is None or is_missing(field[1]) else verdict_of(field[1])
        except ValueError as error:
            raise BiasfixError(f"{row.place}: {error}") from error
        found += [] if verdict is None else [(row, verdict)]
    if not found:
        shown = ", ".join(map(repr, list(names)[:12])) or "none"
        raise BiasfixError(
            f"no row has a verdict under {label!r} (the fields are: {shown}); "
            "add that column, with yes or no for each reviewed row, or name yours with --label"
        )
    return found


def threshold_for(reviewed: list[Reviewed], budget: float, usual: float) -> float:
    """The lowest at which a new clean row is flagged with a chance of at most `budget` (split conformal prediction).

    It goes below the `usual` threshold only as far as that catches a row reviewed as biased.
    """
    clean = sorted((row.score for row in reviewed if not row.biased), reverse=True)
    if not clean:
        raise BiasfixError(
            "no row that can be judged is reviewed as clean, so there are no false alarms to count; add some"
        )
    alarms = math.floor(budget * (len(clean) + 1) + 1e-9) - 1
    if alarms < 0:
        needed = f"at least {math.ceil(1 / budget - 1e-9) - 1}" if budget else "no number of them"
        message = "%d clean rows cannot vouch for this budget on new text (%s could); the threshold clears them all"
        logging.getLogger("biasfix").warning(message, len(clean), needed)
    lowest = min((row.score for row in reviewed if row.biased), default=0.0)
    return min(1.0, round(max(clean[max(alarms, 0)] + _STEP, min(lowest, usual)), 4))


def cleared(reviewed: list[Reviewed], threshold: float) -> list[str]:
    """Sentences that the threshold still flags, though they stand only in rows that were reviewed as clean."""
    doubtful = {match_key(sentence) for row in reviewed if row.biased for sentence in row.sentences}
    flagged = (
        text for row in reviewed if not row.biased for text, score in row.sentences.items() if score >= threshold
    )
    return [text for text in flagged if text and match_key(text) not in doubtful]


def revoked(reviewed: list[Reviewed], allowed: list[str]) -> list[str]:
    """Allowed texts that hold the highest sentence of a row now reviewed as biased."""
    highest = {match_key(max(row.sentences, key=row.sentences.__getitem__)) for row in reviewed if row.biased}
    return [text for text in allowed if any(match_key(segment.text) in highest for segment in segments(text))]


@dataclass(frozen=True)
class Rate:
    flagged: int
    rows: int
    interval: tuple[float, float] | None  # Wilson's, at 95%

    @classmethod
    def among(cls, reviewed: list[Reviewed], biased: bool, threshold: float) -> "Rate":
        flags = [row.score >= threshold for row in reviewed if row.biased == biased]
        if not flags:
            return cls(0, 0, None)
        low, high = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
        return cls(sum(flags), len(flags), (round(float(low), 4), round(float(high), 4)))

    def __str__(self) -> str:
        if self.interval is None:
            return "no such rows"
        low, high = self.interval
        return f"{self.flagged} of {self.rows}, {self.flagged / self.rows:.1%} ({low:.1%} to {high:.1%})"
