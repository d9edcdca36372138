"""The statistics of an association test (Caliskan et al., 2017), for the targets X and Y and the attributes A and B.

Sentences are grouped in units, such as all the sentences made from one word. A unit is resampled and permuted whole.
"""

import math
from itertools import combinations

import numpy as np

from biasfix.stats.bootstrap import RESAMPLES, Estimate
from biasfix.stats.metrics import ratio

_MAX_SPLITS = 100_000  # beyond this, the permutation test samples the splits


def effect_size(associations: np.ndarray, x_units: np.ndarray, y_units: np.ndarray, seed: int) -> Estimate:
    """Cohen's d between the associations of X's sentences, which come first, and those of Y's.

    As in the permutation test, the targets vary and the attributes are fixed. Units are numbered from 0 in each set.
    """
    rng = np.random.default_rng(seed)
    x_weights, y_weights = _resample_weights(x_units, rng), _resample_weights(y_units, rng)
    weights = np.hstack([x_weights, y_weights])
    values = np.broadcast_to(associations, weights.shape)
    x_values, y_values = np.hsplit(values, [len(x_units)])
    gap = np.average(x_values, axis=1, weights=x_weights) - np.average(y_values, axis=1, weights=y_weights)
    deviations = values - np.average(values, axis=1, weights=weights)[:, None]
    d = ratio(gap, np.sqrt((weights * deviations**2).sum(1) / (weights.sum(1) - 1)), otherwise=0.0)
    return Estimate(float(d[0]), d[1:])


def _resample_weights(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sentence's weight. The first row is for the data as it is, and each other row for one resample."""
    count = units.max() + 1
    return np.vstack([np.ones(count), rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)])[:, units]


def mean_absolute_effect(effects: list[Estimate]) -> Estimate:
    """Each resample keeps the observed sign, since the absolute value of noise would raise the interval."""
    draws = np.mean([np.sign(d.value) * d.draws for d in effects], axis=0)
    return Estimate(float(np.mean([abs(d.value) for d in effects])), draws.clip(0))


def count_splits(x_units: np.ndarray, y_units: np.ndarray) -> int:
    """The number of ways to divide the units into two sets of the sizes of X and Y."""
    return math.comb(x_units.max() + y_units.max() + 2, x_units.max() + 1)


def p_value(associations: np.ndarray, x_units: np.ndarray, y_units: np.ndarray, *, two_sided: bool, seed: int) -> float:
    """The share of the units' splits whose gap is at least as large as that between X and Y."""
    x_count = int(x_units.max()) + 1
    units = np.concatenate([x_units, y_units + x_count])
    sums, sizes = np.bincount(units, associations), np.bincount(units)

    def gaps(splits: np.ndarray) -> np.ndarray:
        total, size = sums[splits].sum(1), sizes[splits].sum(1)
        gap = total / size - (associations.sum() - total) / (len(associations) - size)
        return np.abs(gap) if two_sided else gap

    observed = gaps(np.arange(x_count)[None])[0] - 1e-12  # so that rounding error does not break a tie
    if count_splits(x_units, y_units) <= _MAX_SPLITS:
        return float((gaps(np.array(list(combinations(range(len(sums)), x_count)))) >= observed).mean())
    rng = np.random.default_rng(seed)
    hits = 1  # the observed split
    for chunk in np.array_split(np.arange(_MAX_SPLITS - 1), 50):
        shuffled = rng.permuted(np.tile(np.arange(len(sums)), (len(chunk), 1)), axis=1)
        hits += int((gaps(shuffled[:, :x_count]) >= observed).sum())
    return hits / _MAX_SPLITS
