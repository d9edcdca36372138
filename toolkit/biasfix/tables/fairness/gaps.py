"""Each group's accuracy and recall of each class, and its gaps from a reference group."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasfix.core.version import signature
from biasfix.formats.table.columns import Categories
from biasfix.formats.table.table import quoted
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import text_table
from biasfix.stats.rates import Gap, Proportion
from biasfix.tables.rebalance.dataset import Dataset

_MALE = ("m", "male", "man", "men", "男", "男性")
_FEW_SPEAKERS = 10  # in a group


@dataclass(frozen=True)
class GroupMetric:
    """Accuracy, or the recall of one class, for each group."""

    key: str
    heading: str
    overall: Proportion
    groups: dict[str, Proportion]
    reference: str
    rare: list[str]  # the groups that are too small to set the widest gap

    @property
    def gaps(self) -> dict[str, Gap]:
        reference = self.groups[self.reference]
        return {group: Gap(rate, reference) for group, rate in self.groups.items() if group != self.reference}

    @property
    def compared(self) -> list[str]:
        return [group for group in self.groups if group not in self.rare]

    @property
    def extremes(self) -> tuple[str, str]:
        """Of two groups, the other one and the reference. Of more, the lowest and the highest."""
        groups = self.compared
        if len(groups) == 2:
            return next(group for group in groups if group != self.reference), self.reference
        lowest, *higher = sorted(groups, key=lambda group: self.groups[group].value if self.groups[group].rows else 2)
        return lowest, next((group for group in reversed(higher) if self.groups[group].rows), higher[0])

    @property
    def widest(self) -> Gap:
        return Gap(*(self.groups[group] for group in self.extremes))

    def to_dict(self) -> dict[str, Any]:
        return {
            "overall": self.overall.to_dict(),
            "groups": {group: rate.to_dict() for group, rate in self.groups.items()},
            "gaps": {group: gap.to_dict() for group, gap in self.gaps.items()},
            "widest": self.widest.to_dict() | {"between": list(self.extremes)},
        }


def reference_group(groups: Categories, name: str | None) -> str:
    """The default of two groups is the male one, or else the later in the alphabet. Of more, it is the largest."""
    if name is not None:
        return groups.values[groups.index(name, "--reference")]
    rare = groups.rare
    first, second, *more = (group for group in groups.values if group not in rare)
    if more:
        return groups.values[groups.counts.argmax()]
    return first if first.lower() in _MALE else second


def group_metrics(data: Dataset, correct: np.ndarray, reference: str) -> list[GroupMetric]:
    """Accuracy comes first, and then the recall of each class."""
    rare = [group for group in data.groups.rare if group != reference]

    def rate(rows: np.ndarray) -> Proportion:
        return Proportion.of(correct[rows], data.speakers.codes[rows] if data.speakers else None)

    def metric(key: str, heading: str, rows: np.ndarray) -> GroupMetric:
        groups = {group: rate(rows & (data.groups.codes == code)) for code, group in enumerate(data.groups.values)}
        return GroupMetric(key, heading, rate(rows), groups, reference, rare)

    recalls = [
        metric(f"recall:{name}", f"Recall of {data.classes.column} = {name}", data.classes.codes == code)
        for code, name in enumerate(data.classes.values)
    ]
    return [metric("accuracy", "Accuracy", np.ones(len(data), bool)), *recalls]


@dataclass(frozen=True, repr=False)
class GapReport:
    """The gaps in one classifier's predictions. `str()` is the command's report, and `to_dict()` is its JSON."""

    data: Dataset
    metrics: list[GroupMetric]
    settings: list[str]
    warnings: list[str]  # already logged, so only the JSON repeats them

    @property
    def signature(self) -> str:
        data, reference = self.data, self.metrics[0].reference
        parts = [f"group:{data.groups.column}", f"reference:{reference}", f"label:{data.classes.column}"]
        if data.speakers:
            parts.append(f"speaker:{data.speakers.column}")
        return signature("fairness", *parts, *self.settings, f"rows:{len(data)}")

    @property
    def notes(self) -> list[str]:
        groups, speakers = self.data.groups, self.data.speakers
        notes = []
        if rare := self.metrics[0].rare:
            notes += [f"Too few rows to set the widest gap, and perhaps typing errors: {quoted(rare)}."]
        if len(groups.values) > 2:
            notes += ["Intervals and p values are not corrected for the number of groups, or for taking the extremes."]
        if speakers:
            fewest = min(len(np.unique(speakers.codes[groups.codes == code])) for code in range(len(groups.values)))
            if 1 < fewest < _FEW_SPEAKERS:
                notes += [f"A group has only {fewest} speakers, so even a wide gap may not be significant."]
        rates = [rate for metric in self.metrics for rate in metric.groups.values()]
        if any(rate.rows and math.isnan(rate.effective_n) for rate in rates):
            notes += ["A gap that rests on one speaker has no interval or test."]
        return notes

    def to_dict(self) -> dict[str, Any]:
        headline = self.metrics[0].widest.to_dict()
        return {
            "score": headline.pop("value"),
            **headline,
            "signature": self.signature,
            "reference": self.metrics[0].reference,
            "figures": {metric.key: metric.to_dict() for metric in self.metrics},
            "notes": self.notes + self.warnings,
        }

    def __str__(self) -> str:
        accuracy = self.metrics[0]
        rows = []
        for metric in self.metrics:
            rows.append([metric.heading, "", *(["Gap (95% interval)", "p"] if metric is accuracy else ["", ""])])
            gaps = {group: gap.to_cells() for group, gap in metric.gaps.items()}
            rows += [[f"  {group}", str(rate), *gaps.get(group, ["", ""])] for group, rate in metric.groups.items()]
        title = f"Gaps by {self.data.groups.column}: {len(self.data):,} rows, accuracy {accuracy.overall.value:.3f}"
        legend = [f"A gap is the group's figure less that of {accuracy.reference}; 0 is fair."]
        if len(accuracy.groups) > 2:
            legend.append(f"The widest in accuracy is {' less '.join(accuracy.extremes)}: {accuracy.widest}.")
        return printable("\n".join([title, "", *text_table(rows), "", *legend, *self.notes, self.signature]))
