"""Taking a strategy's steps, one after another."""

from dataclasses import dataclass, field, replace

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.stats.downsampling import counts_of, downsample
from biasfix.stats.strategies import BY_NAME, CUES, DOWNSAMPLING, Step, Strategy
from biasfix.tables.rebalance.choices import Importances, Needs, speaker_means
from biasfix.tables.rebalance.dataset import Dataset
from biasfix.tables.rebalance.forests import forest, ruled_out


@dataclass(frozen=True)
class Treated:
    """The rows to train on. `changed` has new values for every row, so that a model is tested as it was trained."""

    data: Dataset
    rows: np.ndarray
    dropped: tuple[str, ...] = ()
    changed: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def predictors(self) -> dict[str, np.ndarray]:
        return {name: own for name, own in (self.data.predictors | self.changed).items() if name not in self.dropped}

    def values(self, rows: np.ndarray) -> np.ndarray:
        if not self.predictors:
            raise BiasfixError("no predictor is left; give a table with columns beside the group, label and speaker")
        return np.column_stack([own[rows] for own in self.predictors.values()])

    @property
    def counts(self) -> np.ndarray:
        return counts_of(self.data.groups, self.data.classes, self.rows)


class Applier:
    """Whatever it fits sees only `rows`. Strategies that begin alike share their forests."""

    def __init__(self, data: Dataset, needs: Needs, rows: np.ndarray) -> None:
        self._data, self._needs, self._rows = data, needs, rows
        self._fitted: dict[tuple[tuple[Step, ...], bool], Importances] = {}

    def check(self, strategy: Strategy) -> None:
        """Refuses what it can before any forest is grown."""
        quick = [step for step in strategy.steps if step in (*DOWNSAMPLING, *BY_NAME, Step.NORMALISE)]
        treated = self(Strategy(tuple(quick)))
        if self._data.predictors:
            treated.values(treated.rows[:1])

    def __call__(self, strategy: Strategy) -> Treated:
        data, treated = self._data, Treated(self._data, self._rows)
        for number, step in enumerate(strategy.steps):
            if step in DOWNSAMPLING:
                rows = downsample(step, data.groups, data.classes, treated.rows, self._needs.choices.seed)
                treated = replace(treated, rows=rows)
            elif step is Step.NORMALISE:
                treated = replace(treated, changed=self._normalised())
            else:
                named = self._needs.columns.get(step)
                gone = named or ruled_out(step, *self._importances(step, treated, strategy.steps[:number]))
                treated = replace(treated, dropped=tuple(dict.fromkeys([*treated.dropped, *gone])))
        return treated

    def _normalised(self) -> dict[str, np.ndarray]:
        """A speaker's mean needs no labels, so one who was held out has it too."""
        speakers, columns = self._data.speakers, self._data.predictors
        assert speakers
        means = self._needs.baselines(speakers) or {
            name: speaker_means(columns[name], speakers) for name in self._needs.columns[Step.NORMALISE]
        }
        return {name: columns[name] - own[speakers.codes] for name, own in means.items()}

    def _importances(self, step: Step, treated: Treated, before: tuple[Step, ...]) -> Importances:
        if step in self._needs.importances:
            return self._needs.importances[step]
        if (key := (before, step in CUES)) not in self._fitted:
            groups, rows, choices = self._data.groups, treated.rows, self._needs.choices
            if step in CUES:
                tasks = [(rows, groups.codes)]
            else:
                if (lone := (treated.counts > 0).sum(1) < 2).any():
                    raise BiasfixError(
                        f"{Strategy((step,))}: {groups.values[lone.argmax()]!r} has rows of under two classes, so no "
                        "classifier can be fitted to it; add rows"
                    )
                parts = (rows[groups.codes[rows] == group] for group in range(len(groups.values)))
                tasks = [(own, self._data.classes.codes) for own in parts]
            fitted = (forest(treated.values(own), target[own], choices.trees, choices.seed) for own, target in tasks)
            self._fitted[key] = list(treated.predictors), np.array([own.feature_importances_ for own in fitted])
        return self._fitted[key]
