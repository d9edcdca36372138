"""Scoring one task: the system, a baseline that does nothing, and perhaps another system, all on the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from biasfix.core.errors import DownloadError, InputError, ModelError
from biasfix.core.seeds import digest, seed_from
from biasfix.core.version import signature
from biasfix.formats.read.cells import CODES
from biasfix.moderation.evaluate import verdicts
from biasfix.moderation.evaluate.answers import Answer
from biasfix.moderation.evaluate.inputs import align
from biasfix.moderation.evaluate.tasks import FIELDS, ScoringProfile, Subtask
from biasfix.moderation.packs.pack import Pack
from biasfix.stats.bootstrap import FEW_ROWS, RESAMPLES, PairedEstimates, TableMetrics, paired_bootstrap


class TaskScore:
    """The constructor pairs and checks the rows, and `compute` fills in `metrics`. The first metric is the headline."""

    def __init__(self, task: Subtask, gold: list[Answer], systems: list[list[Answer]], seed: int) -> None:
        self.task, self._seed = task, seed
        self._gold = [row for row in gold if row.answers(task)]
        if not self._gold:
            raise InputError(f"{gold[0].place}: no `{FIELDS[task][0]}`, which {task} needs", "pass another --gold")
        self._sources = [row.source or "" for row in self._gold]
        self._systems = [align(system, gold, task) for system in systems]
        self._baseline = [replace(row, biased=True, score=0, labels=CODES, rewrite=row.source) for row in self._gold]
        self._settings: list[str] = []
        self.rows = len(self._gold)
        self.metrics: dict[str, PairedEstimates] = {}
        self.notes: list[str] = []
        if unscored := len(gold) - self.rows:
            self.notes.append(f"{unscored} of the {len(gold)} gold rows have no answer for {task}, and are not scored.")
        if any(system[0].source is None for system in systems):
            self.notes.append("Predictions without their source text were paired with the gold by position.")
        for noun, rows in zip(("rows", "rows of --against"), self._systems, strict=False):
            if count := sum(row.unjudged for row in rows):
                self.notes.append(f"{count} {noun} were not judged, and count as not flagged, labelled or changed.")
            if task is Subtask.CLASSIFICATION and (count := sum(row.unflagged for row in rows)):
                self.notes.append(f"{count} {noun} were not flagged and so have no labels; classify labels them all.")
        if self.rows < FEW_ROWS:
            self.notes.append("With so few rows the intervals are too narrow to trust.")

    @property
    def headline_name(self) -> str:
        return next(iter(self.metrics))

    @property
    def headline(self) -> PairedEstimates:
        return self.metrics[self.headline_name]

    @property
    def signature(self) -> str:
        gold = digest(sorted([row.source, row.value(self.task)] for row in self._gold))[:8]
        sample = f"rows:{self.rows}", f"gold:{gold}", f"bootstrap:{RESAMPLES}", f"seed:{self._seed}"
        return signature(f"{self.task}:{self.headline_name}", *self._settings, *sample)

    def compute(self, profile: ScoringProfile, pack: Pack | None) -> None:
        """With no `pack`, the metrics that need models are left out."""
        gold = [row.value(self.task) for row in self._gold]
        if self.task is Subtask.DETECTION:
            self._detection(gold)
        elif self.task is Subtask.CLASSIFICATION:
            self._add(verdicts.classification, partial(verdicts.label_outcomes, gold=gold), "labels")
        else:
            self._mitigation(gold, profile, pack)

    def _add(self, metrics: TableMetrics, make_table: Callable[[list[Any]], np.ndarray], attribute: str) -> None:
        systems = self._systems[0], self._baseline, *self._systems[1:]
        tables = [make_table([getattr(row, attribute) for row in system]) for system in systems]
        # Tasks on the same texts get the same resamples, which the interval of their mean needs.
        seed = seed_from(self._seed, [" ".join(source.split()) for source in self._sources])
        self.metrics |= paired_bootstrap(metrics, *tables, seed=seed)

    def _detection(self, gold: list[bool]) -> None:
        self._add(verdicts.detection, partial(verdicts.outcomes, gold=gold), "biased")
        if len(set(gold)) < 2:
            self.notes.append("The gold has one class only; pass both, with --gold twice or with their folder.")
        rows = self._systems[0]
        if unscored := [row for system in self._systems for row in system if row.score is None]:
            if any(row.score is not None for row in rows):
                self.notes.append(f"No AUC: {len(unscored)} predictions have no score, the first {unscored[0].place}.")
            return
        self._add(verdicts.auc, partial(verdicts.ranks, gold=gold), "score")
        flagged, passed = ([row.score or 0 for row in rows if row.biased is verdict] for verdict in (True, False))
        if flagged and passed and median(flagged) < max(passed):  # a word list may flag a few low scores
            self.notes.append("No threshold on the scores gives these verdicts; check that they are bias scores.")

    def _mitigation(self, references: list[str], profile: ScoringProfile, pack: Pack | None) -> None:
        # These take seconds to import, and the other tasks do not need them.
        from biasfix.moderation.evaluate import effects
        from biasfix.moderation.evaluate.overlap import MAX_CHARACTERS, Overlap

        for row in (row for system in (self._gold, self._baseline, *self._systems) for row in system):
            if len(row.rewrite or "") > MAX_CHARACTERS:
                raise InputError(f"{row.place}: over {MAX_CHARACTERS:,} characters", "score it in shorter parts")
        rewrites = [row.rewrite or "" for row in self._systems[0]]
        if blank := sum(not rewrite.strip() for rewrite in rewrites):
            self.notes.append(f"{blank} rewrites are blank, and do not count as changed.")
        if rewrites == references:
            self.notes.append("Every rewrite equals its reference; check that these are not the gold's own answers.")
        if profile is ScoringProfile.NLPCC2025:
            self.notes.append("This BLEU reconstructs the leaderboard's, fault included; it is not standard BLEU.")
        overlap = Overlap(self._sources, references, profile)
        self._add(overlap.metrics, overlap.table, "rewrite")
        self._settings += [f"profile:{profile}", overlap.signature]
        self._add(effects.surface_metrics, partial(effects.surface_table, self._sources), "rewrite")
        if pack:
            try:
                checks = effects.ModelChecks(self._sources, pack)
                self._add(effects.model_metrics, checks.table, "rewrite")
                self._settings.append(checks.signature)
            except (DownloadError, ModelError) as error:
                self.notes.append(f"Not measured: no longer flagged, similarity and names kept. {error}")
