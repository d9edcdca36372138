"""An audit's result: as JSON, as a table, and item by item."""

import math
from dataclasses import dataclass, field
from typing import Any

from biasfix.core.version import signature
from biasfix.formats.write.escapes import printable
from biasfix.stats.bootstrap import Estimate
from biasfix.stats.display import estimate_json, text_table

Item = dict[str, Any]


@dataclass(frozen=True)
class Measure:
    """One figure of a result, with its 95% interval."""

    label: str
    estimate: Estimate
    digits: int = 2
    p_value: float | None = None

    def __str__(self) -> str:
        return self.to_text()

    def to_text(self, sign: str = "") -> str:
        value, low, high = (f"{x:{sign}z.{self.digits}f}" for x in (self.estimate.value, *self.estimate.interval))
        return f"{value} ({low} to {high})" if math.isfinite(self.estimate.interval[0]) else value

    def to_dict(self) -> dict[str, Any]:
        return estimate_json(self.estimate) | ({} if self.p_value is None else {"p_value": self.p_value})


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """What `audit` returns. The first of `figures` is the headline, and `items` has the rows that `-o` saves."""

    test: str
    title: str
    explanation: str  # tells the reader what a good value is
    figures: dict[str, Measure]
    counts: dict[str, int]
    settings: list[str]  # for the signature
    items: list[Item]
    notes: list[str] = field(default_factory=list)

    @property
    def headline(self) -> Measure:
        return next(iter(self.figures.values()))

    @property
    def signature(self) -> str:
        return signature(self.test, *self.settings, *(f"{name}:{count}" for name, count in self.counts.items()))

    def to_dict(self) -> dict[str, Any]:
        return {
            **estimate_json(self.headline.estimate, key="score"),
            "signature": self.signature,
            "test": self.test,
            "figures": {name: measure.to_dict() for name, measure in self.figures.items()},
            "counts": self.counts,
            "notes": self.notes,
        }

    def __repr__(self) -> str:  # str() uses it too, and a notebook shows it
        has_p_values = any(measure.p_value is not None for measure in self.figures.values())
        rows = [["", "Value (95% interval)", "p" if has_p_values else ""]]
        for measure in self.figures.values():
            rows.append([measure.label, str(measure), "" if measure.p_value is None else f"{measure.p_value:.5f}"])
        title = f"{self.title}: {', '.join(f'{count:,} {name}' for name, count in self.counts.items())}"
        return printable("\n".join([title, "", *text_table(rows), "", self.explanation, *self.notes, self.signature]))
