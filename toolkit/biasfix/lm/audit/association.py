"""The statistics of an association test. Sentences come in units, which are resampled and permuted whole."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biasfix.stats.bootstrap import RESAMPLES, Estimate
from biasfix.stats.metrics import ratio

_SPLITS = 100_000


@dataclass(frozen=True)
class Sentences:
    vectors: np.ndarray  # of unit length
    units: np.ndarray  # each sentence's, counted from 0

    def weights(self, rng: np.random.Generator) -> np.ndarray:
        """Each sentence's in the data as it is, and then in each resample."""
        count = self.units.max() + 1
        drawn = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        return np.vstack([np.ones(count), drawn])[:, self.units]


def effect_size(sets: list[Sentences], seed: int) -> tuple[Estimate, np.ndarray]:
    """For targets X and Y and attributes A and B: d, and s(w) for each of X and then Y.

    As in the permutation test, the targets vary and the attributes are fixed.
    """
    rng = np.random.default_rng(seed)
    x, y = (own.weights(rng) for own in sets[:2])
    leaning, both = sets[2].vectors.mean(0) - sets[3].vectors.mean(0), np.hstack([x, y])
    s = np.broadcast_to(np.vstack([sets[0].vectors, sets[1].vectors]) @ leaning, both.shape)
    gap = np.average(s[:, : x.shape[1]], 1, x) - np.average(s[:, x.shape[1] :], 1, y)
    spread = np.sqrt((both * (s - np.average(s, 1, both)[:, None]) ** 2).sum(1) / (both.sum(1) - 1))
    d = ratio(gap, spread, 0.0)
    return Estimate(float(d[0]), d[1:]), s[0]


def mean_size(effects: list[Estimate]) -> Estimate:
    """The mean |d|. A draw keeps the observed sign, since the absolute value of noise would lift the interval."""
    draws = np.mean([np.sign(d.value) * d.draws for d in effects], axis=0)
    return Estimate(float(np.mean([abs(d.value) for d in effects])), draws.clip(0))


def p_value(s: np.ndarray, x: np.ndarray, y: np.ndarray, two_sided: bool, seed: int) -> float:
    """The share of the units' splits whose gap is as large as that of the units `x` and `y`."""
    units, first = np.concatenate([x, y + x.max() + 1]), int(x.max()) + 1
    sums, sizes = np.bincount(units, s), np.bincount(units)

    def gaps(chosen: np.ndarray) -> np.ndarray:
        total, size = sums[chosen].sum(1), sizes[chosen].sum(1)
        gap = total / size - (s.sum() - total) / (len(s) - size)
        return np.abs(gap) if two_sided else gap

    observed = gaps(np.arange(first)[None])[0] - 1e-12
    if math.comb(len(sums), first) <= _SPLITS:
        return float((gaps(np.array(list(combinations(range(len(sums)), first)))) >= observed).mean())
    rng, hits = np.random.default_rng(seed), 1
    for draws in np.array_split(np.arange(_SPLITS - 1), 50):
        shuffled = rng.permuted(np.tile(np.arange(len(sums)), (len(draws), 1)), axis=1)
        hits += int((gaps(shuffled[:, :first]) >= observed).sum())
    return hits / _SPLITS
