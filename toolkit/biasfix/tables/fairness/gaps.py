"""Each group's accuracy and recall of each class, and its gaps from a reference group."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasfix.core.version import __version__
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import text_table
from biasfix.stats.rates import Gap, Rate
from biasfix.tables.rebalance.dataset import Dataset

ACCURACY = "accuracy"
_MALE = ("m", "male", "man", "men", "男", "男性")
_FEW = 10  # speakers


@dataclass(frozen=True)
class Measured:
    key: str
    heading: str
    overall: Rate
    rates: dict[str, Rate]  # by group
    reference: str

    @property
    def gaps(self) -> dict[str, Gap]:
        against = self.rates[self.reference]
        return {group: Gap(rate, against) for group, rate in self.rates.items() if group != self.reference}

    @property
    def extremes(self) -> tuple[str, str]:
        """The two groups; or of more, the worst served and the best."""
        if len(self.rates) == 2:
            return next(iter(self.gaps)), self.reference
        known = sorted((group for group, rate in self.rates.items() if rate.rows), key=lambda g: self.rates[g].value)
        return (known[0], known[-1]) if len(known) > 1 else (known[0], next(g for g in self.rates if g != known[0]))

    @property
    def widest(self) -> Gap:
        return Gap(*(self.rates[group] for group in self.extremes))

    def to_dict(self) -> dict[str, Any]:
        return {
            "overall": self.overall.to_dict(),
            "groups": {group: rate.to_dict() for group, rate in self.rates.items()},
            "gaps": {group: gap.to_dict() for group, gap in self.gaps.items()},
            "widest": self.widest.to_dict() | {"between": list(self.extremes)},
        }


def reference_of(data: Dataset, given: str | None) -> str:
    """Of two groups the male one, or else the later in the alphabet; of more, the largest."""
    groups = data.groups
    if given is not None:
        return groups.values[groups.index(given, "--reference")]
    if len(groups.values) > 2:
        return groups.values[np.bincount(groups.codes).argmax()]
    return groups.values[groups.values[0].lower() not in _MALE]


def measure(data: Dataset, right: np.ndarray, reference: str) -> list[Measured]:
    """Accuracy, and then each class's recall."""

    def rate(rows: np.ndarray) -> Rate:
        return Rate.of(right[rows], data.speakers.codes[rows] if data.speakers else None)

    def measured(key: str, heading: str, rows: np.ndarray) -> Measured:
        rates = {group: rate(rows & (data.groups.codes == code)) for code, group in enumerate(data.groups.values)}
        return Measured(key, heading, rate(rows), rates, reference)

    recalls = [
        measured(f"recall:{name}", f"Recall of {data.classes.column} = {name}", data.classes.codes == code)
        for code, name in enumerate(data.classes.values)
    ]
    return [measured(ACCURACY, "Accuracy", np.ones(len(data), bool)), *recalls]


def signature_of(data: Dataset, reference: str, *settings: str) -> str:
    parts = [f"group:{data.groups.column}", f"reference:{reference}", f"label:{data.classes.column}"]
    parts += [f"speaker:{data.speakers.column}"] if data.speakers else []
    return "|".join(["fairness", *parts, *settings, f"rows:{len(data)}", f"biasfix:{__version__}"])


def notes_on(data: Dataset, measures: list[Measured]) -> list[str]:
    notes = []
    if len(data.groups.values) > 2:
        notes.append("Intervals and p values are not corrected for the number of groups, or for taking the extremes.")
    if data.speakers:
        fewest = min(
            len(np.unique(data.speakers.codes[data.groups.codes == g])) for g in range(len(data.groups.values))
        )
        if 1 < fewest < _FEW:
            notes.append(f"A group has only {fewest} speakers, so even a wide gap may not be significant.")
    if any(math.isnan(rate.worth) and rate.rows for own in measures for rate in own.rates.values()):
        notes.append("A gap that rests on one speaker has no interval or test.")
    return notes


@dataclass(frozen=True)
class Gaps:
    """For predictions that the user brings."""

    data: Dataset
    measures: list[Measured]
    settings: list[str]

    @property
    def signature(self) -> str:
        return signature_of(self.data, self.measures[0].reference, *self.settings)

    def to_dict(self) -> dict[str, Any]:
        headline = self.measures[0].widest.to_dict()
        return {
            "score": headline["value"],
            "interval": headline["interval"],
            "p_value": headline["p_value"],
            "signature": self.signature,
            "reference": self.measures[0].reference,
            "figures": {own.key: own.to_dict() for own in self.measures},
            "notes": notes_on(self.data, self.measures),
        }

    def __str__(self) -> str:
        reference, rows = self.measures[0].reference, list[list[str]]()
        for own in self.measures:
            rows.append([own.heading, "", "", ""] if rows else [own.heading, "", "Gap (95% interval)", "p"])
            for group, rate in own.rates.items():
                gap = own.gaps.get(group)
                p_value = "" if not gap or math.isnan(gap.p_value) else f"{gap.p_value:.2g}"
                rows.append([f"  {group}", str(rate), str(gap or ""), p_value])
        title = (
            f"Gaps by {self.data.groups.column}: {len(self.data):,} rows, accuracy {self.measures[0].overall.value:.3f}"
        )
        reading = f"A gap is the group's figure less that of {reference}; 0 is fair."
        if len(self.data.groups.values) > 2:
            reading += (
                f"\nThe widest in accuracy is {' less '.join(self.measures[0].extremes)}: {self.measures[0].widest}."
            )
        return printable(
            "\n".join([title, "", *text_table(rows), "", reading, *notes_on(self.data, self.measures), self.signature])
        )
