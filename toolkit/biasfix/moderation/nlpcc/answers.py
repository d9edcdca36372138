"""The answers to the three tasks. Each answer depends on its own row only."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from biasfix.core.progress import Progress
from biasfix.formats.read.cells import CODES
from biasfix.moderation.detect.analysis import Analysis, Sentence, choose_labels
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.detect.probe import probe_scores, whole_readings
from biasfix.moderation.detect.second_opinion import with_second_opinion
from biasfix.moderation.engines import Engine
from biasfix.moderation.packs.manifest import VERDICT, Experts
from biasfix.moderation.packs.pack import HEADS, Pack
from biasfix.moderation.rewrite.candidates import Attempt, CandidateSearch, SearchSettings, best
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits

_WINDOW = 32  # rows between progress reports

Searched = list[tuple[Sentence, list[Attempt]]]  # the sentences of one row, with their candidate rewrites


class TaskSolver:
    def __init__(self, pack: Pack, engine: Engine, progress: Progress) -> None:
        self._experts = pack.manifest.experts
        self._engine, self._progress = engine, progress
        experts = {lang: _for_the_task(part) for lang, part in self._experts.items()}
        self._detector = Detector(replace(pack.manifest, experts=experts), engine, threshold=None)
        probed = {lang: part for lang, part in self._experts.items() if part.heads and part.heads.probe}
        self._probes = {lang: pack.tensors(part, HEADS) for lang, part in probed.items()}
        self._search = CandidateSearch(pack, engine, self._detector)
        self.fallbacks: Counter[str] = Counter()  # the number of rows that got each kind of second-best answer

    def detect(self, texts: list[str]) -> list[bool]:
        advised = (
            with_second_opinion(rows, self._engine, self._detector.rules) for rows in self._analyze("task 1", texts)
        )
        verdicts = [row.bias(label_all=False) for window in advised for row in window]
        if unjudged := sum(bias.status != "ok" for bias in verdicts):
            self.fallbacks["rows of task 1 could not be judged, and are marked as not biased"] += unjudged
        return [bool(bias.biased) for bias in verdicts]

    def label_and_rewrite(
        self, texts: list[str], temperatures: Sequence[float], seed: int
    ) -> tuple[list[list[int]], list[str]]:
        """Answer tasks 2 and 3, whose rows are known to be biased."""
        labels: list[list[int]] = []
        rewrites: list[str] = []
        for window in self._analyze("tasks 2 and 3", texts):
            labels += map(self._labels, window)
            rewrites += map(self._rewrite, window, self._search_rows(window, temperatures, seed))
        return labels, rewrites

    def _analyze(self, stage: str, texts: list[str]) -> Iterator[list[Analysis]]:
        for start in range(0, len(texts), _WINDOW):
            self._progress(stage, start, len(texts))
            yield self._detector.analyze(texts[start : start + _WINDOW])
        self._progress(stage, len(texts), len(texts))

    def _labels(self, analysis: Analysis) -> list[int]:
        if not analysis.ranked:
            self.fallbacks["rows of task 2 could not be judged, and get every label"] += 1
            return [1] * len(CODES)
        lang = analysis.ranked[0].lang
        experts = self._experts[lang]
        if not experts.tuned_thresholds:
            self.fallbacks["rows of task 2 have untuned label thresholds; `train --tune` sets them"] += 1
        scores = analysis.label_scores
        if lang in self._probes:
            (reading,) = whole_readings(self._engine, lang, [analysis.text or ""])
            scores = dict(zip(scores, probe_scores(self._probes[lang], reading).tolist(), strict=True))
        chosen = choose_labels(scores, experts.tuned_thresholds or experts.thresholds)
        return [int(code in chosen) for code in CODES]

    def _search_rows(self, rows: list[Analysis], temperatures: Sequence[float], seed: int) -> list[Searched]:
        """Search the flagged sentences. A row with none uses its highest-scoring sentence, and then its second."""

        def search(targets: list[list[Sentence]]) -> list[Searched]:
            settings = SearchSettings(temperatures, seed, known_biased=True)
            attempts = self._search.search([sentence for row in targets for sentence in row], settings)
            return [[(sentence, attempts[sentence.key]) for sentence in row] for row in targets]

        first = search([row.flagged or row.ranked[:1] for row in rows])
        retry = [
            [] if row.flagged or _accepted(tried) else row.ranked[1:2] for row, tried in zip(rows, first, strict=True)
        ]
        return [tried + retried for tried, retried in zip(first, search(retry), strict=True)]

    def _rewrite(self, analysis: Analysis, searched: Searched) -> str:
        chosen = _accepted(searched)
        candidates = [(sentence, attempt) for sentence, attempts in searched for attempt in attempts]
        doubted = [pair for pair in candidates if pair[1].result.is_well_formed]
        if not chosen and doubted:  # the row is known to be biased, so a copy is certain to be wrong
            chosen = [max(doubted, key=lambda pair: pair[1].rank)]
            self.fallbacks["rows of task 3 have a rewrite that the critic or the experts doubt; review them"] += 1
        elif not chosen:
            self.fallbacks["rows of task 3 got no usable rewrite, and are left unchanged"] += 1
        return replace_sentences(analysis, [(sentence, attempt.text) for sentence, attempt in chosen])


def _for_the_task(experts: Experts) -> Experts:
    """With the verdict's tuned threshold, if there is one. The exit was not fitted to it, so it is off."""
    threshold = experts.tuned_thresholds.get(VERDICT, experts.thresholds[VERDICT])
    return replace(experts.without_exit(), thresholds=experts.thresholds | {VERDICT: threshold})


def replace_sentences(analysis: Analysis, replacements: Iterable[tuple[Sentence, str]]) -> str:
    """The row's text with these sentences replaced. A replacement that would break the markup is skipped."""
    edits = [edit for sentence, text in replacements for edit in place_edits(sentence, text) or []]
    return apply_edits(analysis.text or "", edits)


def _accepted(searched: Searched) -> list[tuple[Sentence, Attempt]]:
    return [(sentence, chosen) for sentence, attempts in searched if (chosen := best(attempts))]
