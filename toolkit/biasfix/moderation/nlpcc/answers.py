"""The answers to the three tasks. Each comes from its own row alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from biasfix.formats.read.cells import CODES
from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.detect.vote import choose_labels
from biasfix.moderation.engines import Engine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.candidates import Attempt, CandidateSearch, best
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits

_WINDOW = 32  # rows between reports of progress
_TRIES = 2  # sentences of a row that the detector passed, from the highest score down
_DOUBTS = {"unlikely", "awkward", "flagged"}  # a model's opinion, unlike a lost name or number

Tried = list[tuple[Sentence, list[Attempt]]]


class Entrant:
    def __init__(self, pack: Pack, engine: Engine, progress: Callable[[str, int, int], None]) -> None:
        self._experts, self._progress = pack.manifest.experts, progress
        self._detector = Detector(pack.manifest, engine, None)
        self._ladder = CandidateSearch(pack.rewriter, engine, self._detector)
        self.shortfalls: Counter[str] = Counter()

    def detect(self, texts: list[str]) -> list[bool]:
        verdicts = [reading.bias(label_all=False) for window in self._read("task 1", texts) for reading in window]
        self.shortfalls["rows of task 1 could not be judged, and are given as not biased"] += sum(
            bias.status != "ok" for bias in verdicts
        )
        return [bool(bias.biased) for bias in verdicts]

    def fix(self, texts: list[str], temperatures: Sequence[float], seed: int) -> tuple[list[list[int]], list[str]]:
        """Labels and rewrites, for rows that are known to be biased."""
        labels: list[list[int]] = []
        rewrites: list[str] = []
        for window in self._read("tasks 2 and 3", texts):
            labels += map(self._labels, window)
            rewrites += self._rewrites(window, temperatures, seed)
        return labels, rewrites

    def _read(self, stage: str, texts: list[str]) -> Iterator[list[Analysis]]:
        for start in range(0, len(texts), _WINDOW):
            self._progress(stage, start, len(texts))
            yield self._detector.analyze(texts[start : start + _WINDOW])
        self._progress(stage, len(texts), len(texts))

    def _labels(self, reading: Analysis) -> list[int]:
        if not reading.ranked:
            self.shortfalls["rows of task 2 could not be judged, and are given every label"] += 1
            return [1] * len(CODES)
        experts = self._experts[reading.ranked[0].lang]
        if not experts.tuned_thresholds:
            self.shortfalls["rows of task 2 have untuned label thresholds; `train --tune` sets them"] += 1
        chosen = choose_labels(reading.label_scores, experts.tuned_thresholds or experts.thresholds)
        return [int(code in chosen) for code in CODES]

    def _rewrites(self, readings: list[Analysis], temperatures: Sequence[float], seed: int) -> list[str]:
        tried: list[Tried] = [[] for _ in readings]
        for turn in range(_TRIES):
            targets = [[] if _passed(own) else _targets(r, turn) for r, own in zip(readings, tried, strict=True)]
            attempts = self._ladder.search([sentence for own in targets for sentence in own], temperatures, seed)
            for own, sentences in zip(tried, targets, strict=True):
                own += [(sentence, attempts[sentence.key]) for sentence in sentences]
        return [self._rewrite(reading, own) for reading, own in zip(readings, tried, strict=True)]

    def _rewrite(self, reading: Analysis, tried: Tried) -> str:
        fixed = _passed(tried)
        doubted = [(old, new) for old, attempts in tried for new in attempts if set(new.result.problems) <= _DOUBTS]
        if not fixed and doubted:  # the row is known to be biased, so a copy is certain to be wrong
            fixed = [min(doubted, key=lambda pair: pair[1].excess_nll)]
            self.shortfalls["rows of task 3 have a rewrite that a check doubts; review them"] += 1
        elif not fixed:
            self.shortfalls["rows of task 3 got no usable rewrite, and are given unchanged"] += 1
        edits = [edit for old, new in fixed for edit in place_edits(old, new.text) or []]
        return apply_edits(reading.text or "", edits)


def _passed(tried: Tried) -> list[tuple[Sentence, Attempt]]:
    return [(sentence, chosen) for sentence, attempts in tried if (chosen := best(attempts))]


def _targets(reading: Analysis, turn: int) -> list[Sentence]:
    if reading.flagged:
        return [] if turn else reading.flagged
    return reading.ranked[turn : turn + 1]
