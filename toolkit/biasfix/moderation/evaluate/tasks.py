"""Scoring one task: the system, doing nothing, and perhaps another system, all on the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from biasfix.core.errors import BiasfixError, DownloadError, ModelError
from biasfix.core.seeds import digest, seed_from
from biasfix.core.version import __version__
from biasfix.formats.read.cells import CODES
from biasfix.moderation.evaluate import verdicts
from biasfix.moderation.evaluate.align import align
from biasfix.moderation.evaluate.answers import FIELDS, Answer, Profile, Task
from biasfix.moderation.packs.pack import Pack
from biasfix.stats.bootstrap import RESAMPLES, MetricValues, PairedEstimates, paired_bootstrap

BASELINES = {
    Task.DETECTION: "flagging every row",
    Task.CLASSIFICATION: "giving every label",
    Task.MITIGATION: "copying the input",
}


@dataclass(frozen=True)
class Settings:
    profile: Profile = Profile.STANDARD
    seed: int = 0
    pack: Pack | None = None  # None leaves out the figures that need a model


@dataclass
class Result:
    task: Task
    rows: int
    figures: dict[str, PairedEstimates] = field(default_factory=dict)  # the first is the headline
    settings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def headline(self) -> tuple[str, PairedEstimates]:
        return next(iter(self.figures.items()))

    @property
    def signature(self) -> str:
        return "|".join([f"{self.task}:{self.headline[0]}", *self.settings, f"version:{__version__}"])


def tasks_of(predictions: list[Answer], gold: list[Answer]) -> list[Task]:
    """The tasks that both sides answer, the one that gives the headline first."""
    order = Task.MITIGATION, Task.DETECTION, Task.CLASSIFICATION
    given, known = ([task for task in order if any(row.answers(task) for row in side)] for side in (predictions, gold))
    shared = [task for task in given if task in known]
    if not shared:
        if not known and len(predictions) != len(gold):
            lead = f"{gold[0].place}: {len(predictions)} predictions, {len(gold)} gold rows, and"
        else:
            lead = f"{(gold if given else predictions)[0].place}:"
        lacking = " or ".join(f"`{FIELDS[task][0]}`" for task in given or known or order)
        raise BiasfixError(f"{lead} nothing to score; each row needs its source `text` and {lacking}")
    if len(shared) > 1 and len({row.biased for row in gold} - {None}) < 2:  # a file of biased rows alone
        return [task for task in shared if task is not Task.DETECTION]
    return shared


class Scoring:
    """Making one checks the rows; calling it does the work."""

    def __init__(self, task: Task, gold: list[Answer], systems: Sequence[list[Answer]], settings: Settings) -> None:
        if not any(row.answers(task) for row in gold):
            raise BiasfixError(f"{gold[0].place}: no `{FIELDS[task][0]}`, which {task} needs; give another --gold")
        self._settings = settings
        self._gold = [row for row in gold if row.answers(task)]
        self._sources = [row.source or "" for row in self._gold]
        mine, *others = ([given for given, _ in align(system, gold, task)] for system in systems)
        nothing = [replace(row, biased=True, score=0, labels=CODES, rewrite=row.source) for row in self._gold]
        self._systems = [mine, nothing, *others]
        self._result = Result(task, len(self._gold))
        self._notes = self._result.notes
        if left := len(gold) - len(self._gold):
            self._notes.append(f"{left} of the {len(gold)} gold rows have no answer for {task}, and are not scored.")
        if any(system[0].source is None for system in systems):
            self._notes.append("Predictions without their source text were paired with the gold by position.")
        for whose, rows in zip(("rows", "rows of --against"), (mine, *others), strict=False):
            if count := sum(row.unjudged for row in rows):
                self._notes.append(f"{count} {whose} were not judged, and count as not flagged, labelled or changed.")
            if task is Task.CLASSIFICATION and (count := sum(row.passed_over for row in rows)):
                self._notes.append(f"{count} {whose} were not flagged and so have no labels; classify labels them all.")

    def __call__(self) -> Result:
        task = self._result.task
        {Task.DETECTION: self._detection, Task.CLASSIFICATION: self._labels, Task.MITIGATION: self._rewrites}[task]()
        answers = {Task.DETECTION: "biased", Task.CLASSIFICATION: "labels", Task.MITIGATION: "rewrite"}[task]
        rows = digest(sorted([row.source, getattr(row, answers)] for row in self._gold))[:8]
        self._result.settings += [f"rows:{len(self._gold)}", f"gold:{rows}", f"bootstrap:{RESAMPLES}"]
        self._result.settings.append(f"seed:{self._settings.seed}")
        return self._result

    def _add(
        self, figures: Callable[[np.ndarray, np.ndarray], MetricValues], table: Callable[..., Any], part: str
    ) -> None:
        tables = [table([getattr(row, part) for row in system]) for system in self._systems]
        # Tasks on the same texts get the same resamples, which the interval of their mean needs.
        self._result.figures |= paired_bootstrap(figures, *tables, seed=seed_from(self._settings.seed, self._sources))

    def _detection(self) -> None:
        truth = [row.biased for row in self._gold]
        self._add(verdicts.detection, partial(verdicts.outcomes, gold=truth), "biased")
        if len(set(truth)) < 2:
            self._notes.append("The gold has one class only; give both, with --gold twice or with their folder.")
        mine, _, *others = self._systems
        if unscored := [row for system in (mine, *others) for row in system if row.score is None]:
            if any(row.score is not None for row in mine):
                self._notes.append(f"No AUC: {len(unscored)} predictions have no score, the first {unscored[0].place}.")
        else:
            self._add(verdicts.auc, partial(verdicts.ranks, gold=truth), "score")
            flagged, passed = ([row.score or 0 for row in mine if row.biased is side] for side in (True, False))
            if flagged and passed and min(flagged) < max(passed):
                self._notes.append("No threshold on the scores gives these verdicts; check that they are bias scores.")

    def _labels(self) -> None:
        truth = [row.labels for row in self._gold]
        self._add(verdicts.classification, partial(verdicts.label_outcomes, gold=truth), "labels")

    def _rewrites(self) -> None:
        from biasfix.moderation.evaluate.effects import Judged, Surface, shares
        from biasfix.moderation.evaluate.overlap import LONGEST, Overlap

        for row in (row for system in (self._gold, *self._systems) for row in system):
            if len(row.rewrite or "") > LONGEST:
                raise BiasfixError(f"{row.place}: over {LONGEST:,} characters; score it in sentences or paragraphs")
        mine = [row.rewrite or "" for row in self._systems[0]]
        if blank := sum(not rewrite.strip() for rewrite in mine):
            self._notes.append(f"{blank} rewrites are blank, and do not count as changed.")
        if mine == [row.rewrite for row in self._gold]:
            self._notes.append("Every rewrite equals its reference; check that these are not the gold's own answers.")
        overlap = Overlap(self._sources, [row.rewrite or "" for row in self._gold], self._settings.profile)
        self._add(overlap.figures, overlap.table, "rewrite")
        self._result.settings += [f"profile:{self._settings.profile}", overlap.signature]
        if self._settings.profile is Profile.NLPCC2025:
            self._notes.append("This BLEU reconstructs the leaderboard's, fault included; it is not standard BLEU.")
        self._add(partial(shares, Surface.NAMES), Surface(self._sources).table, "rewrite")
        if self._settings.pack is None:
            return
        try:
            judged = Judged(self._sources, self._settings.pack)
            self._add(partial(shares, Judged.NAMES), judged.table, "rewrite")
        except (DownloadError, ModelError) as error:
            self._notes.append(f"Not measured: no longer flagged, similarity and names kept. {error}")
        else:
            self._result.settings.append(judged.signature)
