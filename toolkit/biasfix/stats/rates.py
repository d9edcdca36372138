"""Shares of right answers, and the differences between them, with intervals and tests.

One speaker's rows are not independent, so counts are first divided by the design effect (Korn and Graubard).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from biasfix.stats.display import json_number

_Z = float(stats.norm.ppf(0.975))


@dataclass(frozen=True)
class Rate:
    """`worth` is how many independent rows would say as much. NaN stands for what cannot be told."""

    value: float
    rows: int
    worth: float

    @classmethod
    def of(cls, right: np.ndarray, speakers: np.ndarray | None) -> "Rate":
        rows = len(right)
        value = float(right.mean()) if rows else math.nan
        if speakers is None or not rows:
            return cls(value, rows, rows or math.nan)
        own = np.unique(speakers, return_inverse=True)[1]
        if (count := int(own.max()) + 1) == rows:
            return cls(value, rows, rows)
        if count < 2:
            return cls(value, rows, math.nan)
        variance = count / (count - 1) * (np.bincount(own, right - value) ** 2).sum() / rows**2
        worth = min(rows, value * (1 - value) / variance) if variance > 1e-20 else rows
        return cls(value, rows, float(worth * (stats.t.ppf(0.975, rows - 1) / stats.t.ppf(0.975, count - 1)) ** 2))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's."""
        extra = _Z**2 / self.worth
        middle = (self.value + extra / 2) / (1 + extra)
        half = math.sqrt(extra * self.value * (1 - self.value) + extra**2 / 4) / (1 + extra)
        return middle - half, middle + half

    def to_dict(self) -> dict[str, Any]:
        return {"value": json_number(self.value), "interval": list(map(json_number, self.interval)), "rows": self.rows}

    def __str__(self) -> str:
        return f"{self.value:.3f} of {self.rows:,}" if self.rows else "no rows"


@dataclass(frozen=True)
class Gap:
    own: Rate
    reference: Rate

    @property
    def value(self) -> float:
        return self.own.value - self.reference.value

    @property
    def interval(self) -> tuple[float, float]:
        """Newcombe's."""
        (own_low, own_high), (low, high) = self.own.interval, self.reference.interval
        below = math.hypot(self.own.value - own_low, high - self.reference.value)
        above = math.hypot(own_high - self.own.value, self.reference.value - low)
        return self.value - below, self.value + above

    @property
    def p_value(self) -> float:
        """By the chi-square test, with Yates's correction."""
        counts = np.array([[r.value * r.worth, (1 - r.value) * r.worth] for r in (self.own, self.reference)])
        if np.isnan(counts).any():
            return math.nan
        return float(stats.chi2_contingency(counts).pvalue) if counts.sum(0).all() else 1.0

    def to_dict(self) -> dict[str, Any]:
        p_value = None if math.isnan(self.p_value) else self.p_value
        return {"value": json_number(self.value), "interval": list(map(json_number, self.interval)), "p_value": p_value}

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "unknown"
        low, high = self.interval
        return f"{self.value:+z.3f}" + ("" if math.isnan(low) else f" ({low:+z.3f} to {high:+z.3f})")
