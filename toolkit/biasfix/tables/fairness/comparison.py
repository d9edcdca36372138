"""The strategies side by side, and those that no other beats on both accuracy and a gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biasfix.formats.table.table import quoted
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import text_table
from biasfix.stats.strategies import Strategy
from biasfix.tables.fairness.gaps import GapReport, GroupMetric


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
        headline = fairest.metrics[0].widest.to_dict()
        return {
            "score": headline["value"],
            "interval": headline["interval"],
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
        two_groups = len(self.data.groups.values) == 2
        direction = " less ".join(self.metrics[0].extremes) if two_groups else "the worst served group less the best"
        title = f"Gaps by {self.data.groups.column} under each strategy: {len(self.data):,} rows"
        legend = f"A gap is {direction}; 0 is fair. * No other strategy has both more accuracy and a smaller gap."
        return printable("\n".join([title, "", *text_table(rows), legend, *self.notes, self.signature]))
