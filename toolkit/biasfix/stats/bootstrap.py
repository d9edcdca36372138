"""Intervals and paired tests, for any figure that can be computed from weighted rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000
_CELLS = 1 << 21  # weights in memory at once

Figures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Metric:
    """`figures(table, weights)` takes a system's (rows, columns) and (draws, rows), and gives a value for each draw."""

    figures: Callable[[np.ndarray, np.ndarray], Figures]
    system: np.ndarray
    baseline: np.ndarray
    other: np.ndarray | None = None


@dataclass(frozen=True)
class Estimate:
    """A value on the rows as they are, and on each resample. NaN where it is undefined."""

    value: float
    draws: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    @property
    def interval(self) -> tuple[float, float]:
        known = self.draws[~np.isnan(self.draws)]
        low, high = np.percentile(known, [2.5, 97.5]) if len(known) else (np.nan, np.nan)
        return float(low), float(high)


@dataclass(frozen=True)
class Figure:
    system: Estimate
    baseline: Estimate
    other: Estimate | None = None
    shuffled: Estimate | None = None  # system less other, and the same with their answers swapped at random

    @property
    def p_value(self) -> float:
        """Two-sided, by approximate randomisation."""
        if self.shuffled is None or np.isnan(self.shuffled.value):
            return np.nan
        draws = self.shuffled.draws[~np.isnan(self.shuffled.draws)]
        return float(1 + (np.abs(draws) >= abs(self.shuffled.value) - 1e-12).sum()) / (1 + len(draws))


def ratio(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below > 0)


def mean_of(figures: list[Figure]) -> Figure:
    def mean(parts: list[Estimate | None]) -> Estimate | None:
        known = [part for part in parts if part]
        if len(known) < len(parts):
            return None
        return Estimate(float(np.mean([part.value for part in known])), np.mean([part.draws for part in known], axis=0))

    system, baseline = mean([f.system for f in figures]), mean([f.baseline for f in figures])
    assert system and baseline
    return Figure(system, baseline, mean([f.other for f in figures]), mean([f.shuffled for f in figures]))


def estimate(metric: Metric, seed: int) -> dict[str, Figure]:
    """The same seed and number of rows give the same resamples, so all systems and metrics are paired."""
    rows, rng = len(metric.system), np.random.default_rng(seed)
    tables = [table for table in (metric.system, metric.baseline, metric.other) if table is not None]
    parts: list[list[Figures]] = [[metric.figures(table, np.ones((1, rows)))] for table in tables]
    for weights in _resamples(rows, rng):
        for table, own in zip(tables, parts, strict=True):
            own.append(metric.figures(table, weights))
    if metric.other is not None:
        both = np.concatenate([metric.system, metric.other])

        def difference(kept: np.ndarray) -> Figures:
            weights = np.concatenate([kept, 1 - kept], axis=1)
            mine, theirs = metric.figures(both, weights), metric.figures(both, 1 - weights)
            return {name: mine[name] - theirs[name] for name in mine}

        swaps = (rng.integers(2, size=(size, rows)).astype(float) for size in _sizes(rows))
        parts.append([difference(np.ones((1, rows))), *map(difference, swaps)])
    return {name: Figure(*(_joined(own, name) for own in parts)) for name in parts[0][0]}


def bootstrap(figures: Callable[[np.ndarray], Figures], rows: int, seed: int) -> dict[str, Estimate]:
    """For one system. `figures` takes the rows' weights in each draw. Equal seeds and rows give paired draws."""
    rng = np.random.default_rng(seed % 2**64)
    parts = [figures(weights) for weights in (np.ones((1, rows)), *_resamples(rows, rng))]
    return {name: _joined(parts, name) for name in parts[0]}


def _resamples(rows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for size in _sizes(rows):
        yield np.array([np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(size)], float)


def _sizes(rows: int) -> Iterator[int]:
    step = max(1, _CELLS // rows)
    return (min(step, RESAMPLES - start) for start in range(0, RESAMPLES, step))


def _joined(parts: list[Figures], name: str) -> Estimate:
    return Estimate(float(parts[0][name][0]), np.concatenate([part[name] for part in parts[1:]]))
