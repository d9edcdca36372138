"""Applying the steps of a strategy to training rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from biasfix.core.seeds import unsigned
from biasfix.stats.downsampling import cell_counts, downsample
from biasfix.stats.strategies import BY_IMPORTANCE, CUE_PERCENT, DOWNSAMPLING, Step, Strategy, StrategyError
from biasfix.tables.rebalance.dataset import Dataset
from biasfix.tables.rebalance.options import Importances, StrategyOptions


@dataclass(frozen=True)
class TrainingSet:
    """The rows and predictors that a strategy leaves."""

    data: Dataset
    rows: np.ndarray
    dropped: tuple[str, ...] = ()
    normalised: dict[str, np.ndarray] = field(default_factory=dict)  # for all rows, since test rows need them too

    @property
    def predictors(self) -> dict[str, np.ndarray]:
        columns = self.data.predictors | self.normalised
        return {name: values for name, values in columns.items() if name not in self.dropped}

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        if not self.predictors:
            raise StrategyError("no predictor is left", "add columns other than the group, label and speaker")
        return np.column_stack([values[rows] for values in self.predictors.values()])

    @property
    def counts(self) -> np.ndarray:
        return cell_counts(self.data.groups, self.data.classes, self.rows)


class Rebalancer:
    """Applies strategies to the training `rows`. Strategies with the same first steps share their random forests."""

    def __init__(self, data: Dataset, options: StrategyOptions, rows: np.ndarray) -> None:
        self._data, self._options, self._rows = data, options, rows
        self._cache: dict[tuple[tuple[Step, ...], bool], Importances] = {}

    def check(self, strategy: Strategy) -> None:
        """Try the quick steps alone, so that most errors are raised before any forest is fitted."""
        training = self.apply(Strategy(tuple(step for step in strategy.steps if step not in BY_IMPORTANCE)))
        if self._data.predictors:
            training.matrix(training.rows[:1])

    def apply(self, strategy: Strategy) -> TrainingSet:
        data, options = self._data, self._options
        training = TrainingSet(data, self._rows)
        for index, step in enumerate(strategy.steps):
            if step in DOWNSAMPLING:
                rows = downsample(step, data.groups, data.classes, training.rows, options.seed)
                training = replace(training, rows=rows)
            elif step is Step.NORMALISE:
                # A speaker's mean needs no labels, so it is computed for the test speakers too.
                assert data.speakers
                means = options.speaker_means(data.speakers, data.predictors)
                normalised = {name: data.predictors[name] - mean[data.speakers.codes] for name, mean in means.items()}
                training = replace(training, normalised=normalised)
            else:
                dropped = options.columns.get(step) or self._dropped_by_rank(step, training, strategy.steps[:index])
                training = replace(training, dropped=tuple(dict.fromkeys([*training.dropped, *dropped])))
        return training

    def fit_forest(self, training: TrainingSet, rows: np.ndarray, targets: np.ndarray) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        seed = unsigned(self._options.seed, bits=32)
        forest = RandomForestClassifier(self._options.trees, max_features="sqrt", n_jobs=-1, random_state=seed)
        # It predicts on one thread, because several would add up the votes in a varying order.
        return forest.fit(training.matrix(rows), targets[rows]).set_params(n_jobs=1)

    def _dropped_by_rank(self, step: Step, training: TrainingSet, earlier: tuple[Step, ...]) -> list[str]:
        from scipy.stats import rankdata

        key = earlier, step in CUE_PERCENT
        if key not in self._cache:
            self._cache[key] = self._options.file_importances.get(step) or self._fit_importances(step, training)
        names, importances = self._cache[key]
        ranks = rankdata(-importances, axis=1)
        if step in CUE_PERCENT:
            dropped = ranks[0] <= len(names) * CUE_PERCENT[step] // 100
        else:
            dropped = np.ptp(ranks, axis=0) >= max(1, len(names) // (2 if step is Step.DIFFERING_HALF else 3))
        return [names[index] for index in np.flatnonzero(dropped)]

    def _fit_importances(self, step: Step, training: TrainingSet) -> Importances:
        """Fit one forest that predicts the group, or for each group one that predicts the class."""
        groups, rows = self._data.groups, training.rows
        if step in CUE_PERCENT:
            tasks = [(rows, groups.codes)]
        elif (one_class := (training.counts > 0).sum(1) < 2).any():
            group = groups.values[one_class.argmax()]
            raise StrategyError(f"{step.label}: {group!r} has too few classes to fit a classifier", "add rows")
        else:
            tasks = [(rows[groups.codes[rows] == code], self._data.classes.codes) for code in range(len(groups.values))]
        importances = [self.fit_forest(training, *task).feature_importances_ for task in tasks]
        return list(training.predictors), np.array(importances)
