"""Metrics that several commands share. `weights` has one row for each resample, and one column for each item."""

import math

import numpy as np
from numpy.typing import ArrayLike

from biasfix.stats.bootstrap import Estimate

_Z_95 = 1.959963984540054  # the normal distribution's 97.5th percentile
_ROUNDING_ERROR = 5e-16  # a product of two variances below this counts as zero


def ratio(numerator: np.ndarray, denominator: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """Divide, and return `otherwise` where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), otherwise), where=denominator > 0)


def f1_from_counts(true_positives: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """`errors` counts false positives and false negatives. With no positives F1 is 0, as in scikit-learn."""
    return ratio(2 * true_positives, 2 * true_positives + errors, 0.0)


def weighted_f1(predicted: ArrayLike, gold: ArrayLike, weights: ArrayLike = 1) -> np.ndarray:
    """F1 of yes/no answers, along the last axis. The three arguments are broadcast together."""
    predicted, gold = np.asarray(predicted, bool), np.asarray(gold, bool)
    return f1_from_counts(np.sum((predicted & gold) * weights, -1), np.sum((predicted != gold) * weights, -1))


def weighted_pearson(x: np.ndarray, y: np.ndarray, weights: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """Pearson's r in each resample, or `otherwise` where `x` or `y` is constant."""
    weights = weights / weights.sum(1, keepdims=True)
    # Subtracting the first value makes a constant exactly zero.
    dx, dy = (values - (weights @ values)[:, None] for values in (x - x[0], y - y[0]))
    variances = (weights * dx * dx).sum(1) * (weights * dy * dy).sum(1)
    return ratio((weights * dx * dy).sum(1), np.sqrt(np.where(variances < _ROUNDING_ERROR, 0, variances)), otherwise)


def mean_estimate(estimates: list[Estimate]) -> Estimate:
    """The mean of several estimates, taken resample by resample."""
    value = float(np.mean([estimate.value for estimate in estimates]))
    return Estimate(value, np.mean([estimate.draws for estimate in estimates], axis=0))


def wilson_interval(proportion: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval. `n` may be an effective sample size, which need not be whole. NaN gives NaN."""
    extra = _Z_95**2 / n
    middle = (proportion + extra / 2) / (1 + extra)
    half_width = math.sqrt(extra * proportion * (1 - proportion) + extra**2 / 4) / (1 + extra)
    return max(middle - half_width, 0.0), min(middle + half_width, 1.0)
