"""Asking one language's experts: about each sentence alone, and again between its neighbours where they can matter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from biasfix.moderation.detect.analysis import Vote, count_votes
from biasfix.moderation.engines import Engine, Query, Reading
from biasfix.moderation.packs.manifest import VERDICT, Manifest
from biasfix.text.alignment import carry_spans
from biasfix.text.disguises import experts_text

_DOUBTFUL = 0.1  # from this score up, a neighbour may clear a sentence or confirm it
_NOT_PLAIN = 0.05  # from this score of the exit up, a sentence may name people whom the next one is about
_QUESTION = regex.compile(r"[?？]\W*$")


class Place(NamedTuple):
    """A sentence, with its neighbours in the same text and language. A missing neighbour is empty."""

    before: str
    sentence: str
    after: str


class Voters:
    def __init__(self, manifest: Manifest, lang: str, engine: Engine, threshold: float | None) -> None:
        experts = manifest.experts[lang]
        self._lang, self._engine, self._labels = lang, engine, list(manifest.labels)
        self._thresholds = experts.thresholds | ({} if threshold is None else {VERDICT: threshold})
        self._reads_context = bool(experts.heads and experts.heads.context)
        self._exit_below = experts.heads.exit_below if experts.heads else 0.0

    def vote(self, places: Sequence[Place]) -> dict[Place, Vote]:
        """A place's neighbours must be among the places' sentences."""
        read = {sentence: experts_text(sentence) for sentence in dict.fromkeys(place.sentence for place in places)}
        readings = self._read([Query(text, exit_below=self._exit_below) for text in read.values()])
        alone = {text: self._vote(reading, text, read[text]) for text, reading in zip(read, readings, strict=True)}
        votes = {place: alone[place.sentence] for place in places}

        unsettled = [place for place in votes if self._reads_context and _context_can_matter(place, alone)]
        queries = [
            Query(read[text], read.get(before, ""), read.get(after, ""), self._exit_below if alone[text].early else 0.0)
            for before, text, after in unsettled
        ]
        for place, reading in zip(unsettled, self._read(queries), strict=True):
            vote = self._vote(reading, place.sentence, read[place.sentence])
            votes[place] = replace(vote, needs_context=vote.biased and not alone[place.sentence].biased)
        return votes

    def _read(self, queries: list[Query]) -> list[Reading]:
        return self._engine.read(self._lang, queries) if queries else []

    def _vote(self, reading: Reading, sentence: str, as_read: str) -> Vote:
        vote = count_votes(reading.probabilities, self._labels, self._thresholds)
        if vote.biased:
            vote = replace(vote, words=carry_spans(reading.words, as_read, sentence), target=reading.target)
        return replace(vote, exit_score=reading.exit_score, early=reading.early)


def _context_can_matter(place: Place, alone: dict[str, Vote]) -> bool:
    """A sentence that looks harmless can still answer a question, or go on about the people just named."""
    if not (place.before or place.after):
        return False
    if alone[place.sentence].biased or alone[place.sentence].score >= _DOUBTFUL:
        return True
    return bool(place.before) and (alone[place.before].exit_score >= _NOT_PLAIN or bool(_QUESTION.search(place.before)))
