"""The strategies side by side, and those that no other beats on both accuracy and a gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biasfix.formats.table.table import quoted
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import text_table
from biasfix.stats.strategies import Strategy
from biasfix.tables.fairness.gaps import Measured, notes_on, signature_of
from biasfix.tables.rebalance.dataset import Dataset


@dataclass(frozen=True)
class Trial:
    strategy: Strategy
    measures: list[Measured]
    rows: int  # trained on, in the mean over the folds
    predictors: int

    @property
    def accuracy(self) -> float:
        return self.measures[0].overall.value

    def gap(self, measure: int) -> float:
        return abs(self.measures[measure].widest.value)


@dataclass(frozen=True)
class TradeOffs:
    """The first trial is the baseline."""

    data: Dataset
    trials: list[Trial]
    settings: list[str]

    def best(self, measure: int) -> list[Trial]:
        """The Pareto front, from the smallest gap up."""
        points = [(trial.gap(measure), -trial.accuracy) for trial in self.trials]
        front = [
            trial
            for trial, own in zip(self.trials, points, strict=True)
            if own[0] >= 0 and not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points)
        ]
        return sorted(front, key=lambda trial: trial.gap(measure))

    def best_for(self, trial: Trial) -> list[str]:
        return [own.key for number, own in enumerate(trial.measures) if any(t is trial for t in self.best(number))]

    @property
    def direction(self) -> str:
        first = self.trials[0].measures[0]
        return " less ".join(first.extremes) if len(first.rates) == 2 else "the worst served group less the best"

    @property
    def guessing(self) -> float:
        """The accuracy of always giving the commonest class."""
        return float(np.bincount(self.data.classes.codes).max() / len(self.data))

    @property
    def notes(self) -> list[str]:
        apart = "speakers" if self.data.speakers else "rows"
        notes = [f"Every row was tested once, by a forest trained on the other {apart}."]
        notes += [f"Always guessing the commonest class has an accuracy of {self.guessing:.3f}."]
        notes += [f"Predictors: {quoted(list(self.data.predictors), 30)}."]
        notes += [] if self.data.speakers else ["If one person has several rows, name that column with --speaker."]
        return notes + notes_on(self.data, self.trials[0].measures)

    @property
    def signature(self) -> str:
        return signature_of(self.data, self.trials[0].measures[0].reference, *self.settings)

    def to_dict(self) -> dict[str, Any]:
        fairest = self.best(0)[0]
        headline = fairest.measures[0].widest.to_dict()
        strategies = [
            {
                "strategy": trial.strategy.name,
                "code": trial.strategy.code,
                "accuracy": trial.accuracy,
                "gap": trial.measures[0].widest.value,
                "best_for": self.best_for(trial),
                "training_rows": trial.rows,
                "predictors": trial.predictors,
                "figures": {own.key: own.to_dict() for own in trial.measures},
            }
            for trial in self.trials
        ]
        return {
            "score": headline["value"],
            "interval": headline["interval"],
            "signature": self.signature,
            "smallest_gap": fairest.strategy.name,
            "reference": fairest.measures[0].reference,
            "predictors": list(self.data.predictors),
            "strategies": strategies,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        rows = []
        for number, first in enumerate(self.trials[0].measures):
            rows.append(
                [f"Gap in {first.heading[0].lower()}{first.heading[1:]}", "Accuracy", "Gap (95% interval)", "p", ""]
            )
            front = {trial.strategy for trial in self.best(number)}
            for trial in self.trials:
                gap, best = trial.measures[number].widest, trial.strategy in front
                p_value = f"{gap.p_value:.2g}" if gap.p_value >= 0 else ""
                rows.append([f"  {trial.strategy}", f"{trial.accuracy:.3f}", str(gap), p_value, "*" * best])
            rows.append([""] * 5)
        title = f"Gaps by {self.data.groups.column} under each strategy: {len(self.data):,} rows"
        reading = f"A gap is {self.direction}; 0 is fair. * No other strategy has both more accuracy and a smaller gap."
        return printable("\n".join([title, "", *text_table(rows), reading, *self.notes, self.signature]))
