"""Comparing strategies by cross-validation. Test rows are never rebalanced, and their speakers are new."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from biasfix.core.errors import InputError, UsageError
from biasfix.core.progress import Progress
from biasfix.core.seeds import unsigned
from biasfix.formats.table.table import quoted
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import estimate_json, text_table
from biasfix.stats.strategies import Step, Strategy, StrategyError
from biasfix.tables.fairness.gaps import GapReport, GroupMetric, group_metrics, reference_group
from biasfix.tables.rebalance.apply import Rebalancer
from biasfix.tables.rebalance.dataset import Dataset
from biasfix.tables.rebalance.options import StrategyOptions

Folds = list[tuple[Rebalancer, np.ndarray]]  # for each fold, a rebalancer of its training rows, and its test rows


@dataclass(frozen=True, eq=False)
class Trial:
    """The cross-validated result of one strategy."""

    strategy: Strategy
    metrics: list[GroupMetric]
    training_rows: int  # the mean over the folds, as is the number of predictors
    predictors: int

    @property
    def accuracy(self) -> float:
        return self.metrics[0].overall.value

    def gap_size(self, metric_index: int) -> float:
        return abs(self.metrics[metric_index].widest.value)


@dataclass(frozen=True)
class StrategyComparison(GapReport):
    """The gaps under each strategy. The first trial is the baseline, and `metrics` are its metrics."""

    trials: list[Trial]

    def pareto_front(self, metric_index: int) -> list[Trial]:
        """The trials that no other beats on both accuracy and this gap, from the smallest gap up."""
        points = {trial: (trial.gap_size(metric_index), trial.accuracy) for trial in self.trials}

        def is_beaten(gap: float, accuracy: float) -> bool:
            return any(x <= gap and y >= accuracy and (x, y) != (gap, accuracy) for x, y in points.values())

        front = [trial for trial, point in points.items() if not np.isnan(point[0]) and not is_beaten(*point)]
        return sorted(front, key=points.__getitem__)

    @property
    def majority_accuracy(self) -> float:
        """The accuracy of always predicting the most common class."""
        return float(np.bincount(self.data.classes.codes).max() / len(self.data))

    @property
    def notes(self) -> list[str]:
        units = "speakers" if self.data.speakers else "rows"
        notes = [
            f"Every row was tested once, by a forest trained on the other {units}.",
            f"Always guessing the commonest class has an accuracy of {self.majority_accuracy:.3f}.",
            f"Predictors: {quoted(list(self.data.predictors), limit=30)}.",
        ]
        if not self.data.speakers:
            notes.append("If one person has several rows, name that column with --speaker.")
        return notes + super().notes

    def to_dict(self) -> dict[str, Any]:
        fronts = {metric.key: self.pareto_front(index) for index, metric in enumerate(self.metrics)}
        fairest = fronts["accuracy"][0]
        return {
            **estimate_json(fairest.metrics[0].widest, key="score"),
            "signature": self.signature,
            "smallest_gap": fairest.strategy.name,
            "reference": fairest.metrics[0].reference,
            "predictors": list(self.data.predictors),
            "strategies": [
                {
                    "strategy": trial.strategy.name,
                    "code": trial.strategy.code,
                    "accuracy": trial.accuracy,
                    "gap": trial.metrics[0].widest.value,
                    "best_for": [key for key, front in fronts.items() if trial in front],
                    "training_rows": trial.training_rows,
                    "predictors": trial.predictors,
                    "figures": {metric.key: metric.to_dict() for metric in trial.metrics},
                }
                for trial in self.trials
            ],
            "notes": self.notes + self.warnings,
        }

    def __str__(self) -> str:
        rows = []
        for index, metric in enumerate(self.metrics):
            heading = metric.heading[0].lower() + metric.heading[1:]
            rows.append([f"Gap in {heading}", "Accuracy", "Gap (95% interval)", "p", ""])
            front = self.pareto_front(index)
            for trial in self.trials:
                gap = trial.metrics[index].widest.to_cells()
                rows.append([f"  {trial.strategy}", f"{trial.accuracy:.3f}", *gap, "*" if trial in front else ""])
            rows.append([""] * len(rows[0]))
        two_groups = len(self.metrics[0].compared) == 2
        direction = " less ".join(self.metrics[0].extremes) if two_groups else "the worst served group less the best"
        title = f"Gaps by {self.data.groups.column} under each strategy: {len(self.data):,} rows"
        legend = f"A gap is {direction}; 0 is fair. * No other strategy has both more accuracy and a smaller gap."
        return printable("\n".join([title, "", *text_table(rows), legend, *self.notes, self.signature]))


def compare_strategies(
    options: StrategyOptions, names: list[str], count: int, reference: str | None, progress: Progress
) -> StrategyComparison:
    """Try the baseline and the named strategies in `count` folds. The name "all" adds each possible step."""
    loader = options.loader
    required = [Strategy(), *(Strategy.parse(name) for name in names if name != "all")]
    strategies = list(dict.fromkeys([*required, *(Strategy((step,)) for step in Step if "all" in names)]))
    options.refuse_unused([step for strategy in strategies for step in strategy.steps])

    def for_each_possible(action: Callable[[Strategy], Any]) -> list[Any]:
        """A strategy that fails is left out from here on, unless it is required."""
        results = []
        for strategy in strategies.copy():
            try:
                results.append(action(strategy))
            except StrategyError as error:
                if strategy in required:
                    raise
                loader.warn(f"skipped: {error}")
                strategies.remove(strategy)
        return results

    for_each_possible(lambda strategy: options.resolve(strategy.steps))
    data = loader.load(options.predictors, options.columns.get(Step.NORMALISE, []))
    if not data.predictors:
        hint = "add columns other than the group, label and speaker"
        raise InputError(f"{loader.table.source.name}: no predictors", hint)
    reference = reference_group(data.groups, reference)
    folds = _split(data, options, count)
    for_each_possible(lambda strategy: _check(strategy, folds))
    trials = for_each_possible(lambda strategy: _cross_validate(strategy, data, folds, reference, progress))
    settings = [f"folds:{count}", f"trees:{options.trees}", *options.signature]
    return StrategyComparison(data, trials[0].metrics, settings, loader.warnings, trials)


def _split(data: Dataset, options: StrategyOptions, count: int) -> Folds:
    """Each row is tested once, and the cells are spread over the folds as evenly as the speakers allow."""
    cells = data.groups.codes * len(data.classes.values) + data.classes.codes
    units, noun = (data.speakers.codes, "speakers") if data.speakers else (np.arange(len(data)), "rows")
    for code, group in enumerate(data.groups.values):
        if len(np.unique(units[data.groups.codes == code])) < 2:
            raise InputError(f"{group!r} has fewer than two {noun}", "add some, to train on one and test on another")
    if count > (limit := min(len(np.unique(units)), np.bincount(cells).max())):
        hint = "add rows" if limit < 2 else f"pass {limit} or fewer"
        raise UsageError(f"--folds {count}: too many for these {noun}", hint)
    kfold = StratifiedGroupKFold if data.speakers else StratifiedKFold
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about cells with fewer rows than folds
        splits = kfold(count, shuffle=True, random_state=unsigned(options.seed, bits=32)).split(cells, cells, units)
        return [(Rebalancer(data, options, train), test) for train, test in splits if len(test)]


def _check(strategy: Strategy, folds: Folds) -> None:
    for number, (rebalancer, _) in enumerate(folds, 1):
        try:
            rebalancer.check(strategy)
        except StrategyError as error:
            raise StrategyError(f"in the training rows of fold {number}, {error.message}", error.hint) from error


def _cross_validate(strategy: Strategy, data: Dataset, folds: Folds, reference: str, progress: Progress) -> Trial:
    correct = np.zeros(len(data), bool)
    sizes = []
    progress(strategy.name, 0, len(folds))
    for number, (rebalancer, test) in enumerate(folds, 1):
        training = rebalancer.apply(strategy)
        forest = rebalancer.fit_forest(training, training.rows, data.classes.codes)
        correct[test] = forest.predict(training.matrix(test)) == data.classes.codes[test]
        sizes.append((len(training.rows), len(training.predictors)))
        progress(strategy.name, number, len(folds))
    rows, predictors = np.mean(sizes, 0).round().astype(int).tolist()
    return Trial(strategy, group_metrics(data, correct, reference), rows, predictors)
