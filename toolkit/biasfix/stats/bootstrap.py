"""Bootstrap intervals and paired tests, for any metric that can be computed from weighted rows.

A resample is a vector of weights: how often each row was drawn. So the rows are scored only once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from biasfix.core.seeds import unsigned

RESAMPLES = 1000
FEW_ROWS = 30  # with fewer, percentile intervals are too narrow
_MAX_WEIGHTS = 1 << 21  # in memory at once

MetricValues = dict[str, np.ndarray]  # by a metric's name, its value in each resample
TableMetrics = Callable[[np.ndarray, np.ndarray], MetricValues]  # takes (rows, columns) and (resamples, rows)


@dataclass(frozen=True)
class Estimate:
    """A value on the original rows, and on each resample. It is NaN where the metric is undefined."""

    value: float
    draws: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% percentile interval."""
        defined = self.draws[~np.isnan(self.draws)]
        low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
        return float(low), float(high)


def bootstrap(metrics: Callable[[np.ndarray], MetricValues], rows: int, seed: int) -> dict[str, Estimate]:
    """Estimate `metrics`, a function of the weights. The same seed and number of rows give paired resamples."""
    rng = np.random.default_rng(unsigned(seed))
    return _estimates([metrics(weights) for weights in _weights(rows, rng)])


@dataclass(frozen=True)
class PairedEstimates:
    """One metric for a system, a baseline and perhaps another system, all on the same resamples."""

    system: Estimate
    baseline: Estimate
    other: Estimate | None = None
    permuted: Estimate | None = None  # system minus other; each draw swaps their answers on random rows

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the difference from the other system, by approximate randomisation."""
        if self.permuted is None or np.isnan(self.permuted.value):
            return np.nan
        draws = self.permuted.draws[~np.isnan(self.permuted.draws)]
        return float(1 + (np.abs(draws) >= abs(self.permuted.value) - 1e-12).sum()) / (1 + len(draws))


def paired_bootstrap(
    metrics: TableMetrics, system: np.ndarray, baseline: np.ndarray, other: np.ndarray | None = None, *, seed: int
) -> dict[str, PairedEstimates]:
    """Estimate `metrics` from each system's table of per-row statistics."""
    rows = len(system)
    tables = [table for table in (system, baseline, other) if table is not None]
    rng = np.random.default_rng(seed)
    batches = [[metrics(table, weights) for table in tables] for weights in _weights(rows, rng)]
    results = [_estimates(table_batches) for table_batches in zip(*batches, strict=True)]
    if other is not None:
        both = np.concatenate([system, other])

        def difference(unswapped: np.ndarray) -> MetricValues:
            weights = np.concatenate([unswapped, 1 - unswapped], axis=1)
            first, second = metrics(both, weights), metrics(both, 1 - weights)
            return {name: first[name] - second[name] for name in first}

        swaps = (rng.integers(2, size=(size, rows)).astype(float) for size in _batch_sizes(rows))
        results.append(_estimates([difference(np.ones((1, rows))), *map(difference, swaps)]))
    return {name: PairedEstimates(*(result[name] for result in results)) for name in results[0]}


def _weights(rows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the weights of the original rows, and then batches of resamples."""
    yield np.ones((1, rows))
    for size in _batch_sizes(rows):
        yield np.array([np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(size)], float)


def _batch_sizes(rows: int) -> Iterator[int]:
    step = max(1, _MAX_WEIGHTS // rows)
    return (min(step, RESAMPLES - start) for start in range(0, RESAMPLES, step))


def _estimates(batches: Sequence[MetricValues]) -> dict[str, Estimate]:
    original, *resampled = batches
    draws = {name: np.concatenate([batch[name] for batch in resampled]) for name in original}
    return {name: Estimate(float(original[name][0]), draws[name]) for name in original}
