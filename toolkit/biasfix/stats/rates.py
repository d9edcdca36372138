"""Proportions of correct answers and the gaps between them, with intervals and tests. NaN means unknown.

One speaker's rows are not independent, so counts are first divided by the design effect (Korn and Graubard).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from biasfix.stats.display import estimate_json
from biasfix.stats.metrics import wilson_interval


@dataclass(frozen=True)
class Proportion:
    value: float
    rows: int
    effective_n: float  # the number of independent rows that would be as informative

    @classmethod
    def of(cls, correct: np.ndarray, speakers: np.ndarray | None) -> "Proportion":
        if not (rows := len(correct)):
            return cls(math.nan, 0, math.nan)
        value = float(correct.mean())
        if speakers is None or (clusters := len(np.unique(speakers))) == rows:
            return cls(value, rows, rows)
        if clusters < 2:
            return cls(value, rows, math.nan)
        residuals = np.bincount(np.unique(speakers, return_inverse=True)[1], correct - value)
        variance = clusters / (clusters - 1) * (residuals**2).sum() / rows**2
        effective_n = min(rows, value * (1 - value) / variance) if variance > 1e-20 else rows
        few_clusters_factor = (stats.t.ppf(0.975, rows - 1) / stats.t.ppf(0.975, clusters - 1)) ** 2
        return cls(value, rows, float(effective_n * few_clusters_factor))

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.value, self.effective_n)

    def to_dict(self) -> dict[str, Any]:
        return estimate_json(self) | {"rows": self.rows}

    def __str__(self) -> str:
        return f"{self.value:.3f} of {self.rows:,}" if self.rows else "no rows"


class Gap:
    """A group's proportion minus the reference group's, with Newcombe's 95% interval."""

    def __init__(self, group: Proportion, reference: Proportion) -> None:
        self._sides = group, reference
        self.value = group.value - reference.value
        (group_low, group_high), (reference_low, reference_high) = group.interval, reference.interval
        below = math.hypot(group.value - group_low, reference_high - reference.value)
        above = math.hypot(group_high - group.value, reference.value - reference_low)
        self.interval = self.value - below, self.value + above

    @property
    def p_value(self) -> float | None:
        """From the chi-square test, with Yates's correction."""
        counts = np.array([side.effective_n * np.array([side.value, 1 - side.value]) for side in self._sides])
        if np.isnan(counts).any():
            return None
        return float(stats.chi2_contingency(counts).pvalue) if counts.sum(0).all() else 1.0

    def to_dict(self) -> dict[str, Any]:
        return estimate_json(self) | {"p_value": self.p_value}

    def to_cells(self) -> list[str]:
        """The gap and its p-value, for a text table."""
        return [str(self), "" if self.p_value is None else f"{self.p_value:.2g}"]

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "unknown"
        low, high = self.interval
        return f"{self.value:+z.3f}" + ("" if math.isnan(low) else f" ({low:+z.3f} to {high:+z.3f})")
