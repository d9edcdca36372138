"""Directions between groups of vectors, their cosines, and how well a probe tells two groups apart."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from biasfix.core.seeds import unsigned
from biasfix.lm.audit.names.groups import GENDERS, PRONOUNS, NameGroup
from biasfix.stats.bootstrap import RESAMPLES, Estimate
from biasfix.stats.metrics import weighted_pearson

GroupArrays = dict[NameGroup, np.ndarray]  # each array has a row for each word of its group
_MIN_SEPARATION = 0.6  # the correlation between a word's position on a direction and its group
_TINY = 1e-300  # avoids a division by zero
_RIDGE = 0.1


class Direction(NamedTuple):
    """The first principal component of two groups together. It points towards the second group."""

    key: str
    label: str
    first: NameGroup
    second: NameGroup

    def axis(self, vectors: GroupArrays) -> np.ndarray:
        return principal_components(vectors[self.first], vectors[self.second])[0][0]

    def joined(self, arrays: GroupArrays) -> np.ndarray:
        return np.concatenate([arrays[self.first], arrays[self.second]])

    def positions(self, vectors: GroupArrays) -> np.ndarray:
        return self.joined(vectors) @ self.axis(vectors)

    def separates(self, vectors: GroupArrays) -> bool:
        """A first component is whatever varies most, which may not be the difference between the groups."""
        positions = self.positions(vectors)
        return correlation(positions, np.arange(len(positions)) >= len(vectors[self.first])) >= _MIN_SEPARATION


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    return float(weighted_pearson(x, y.astype(float), np.ones((1, len(x))), otherwise=0.0)[0])


def principal_components(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first two components, pointing towards `second`, and their shares of the variance."""
    both = np.concatenate([first, second])
    _, singular_values, axes = np.linalg.svd(both - both.mean(0), full_matrices=False)
    signs = np.where(axes[:2] @ (second.mean(0) - first.mean(0)) < 0, -1, 1)
    return axes[:2] * signs[:, None], singular_values[:2] ** 2 / max((singular_values**2).sum(), _TINY)


def directions(races: list[str]) -> list[Direction]:
    """The pronouns' direction, the gender direction of each race, and the race directions of each gender."""
    male, female = GENDERS
    result = [Direction("pronouns", "pronouns", (PRONOUNS, male), (PRONOUNS, female))]
    result += [Direction(f"gender:{race}", f"gender, {race} names", (race, male), (race, female)) for race in races]
    for race in races[1:]:
        name = "race" if len(races) == 2 else f"{race} against {races[0]}"
        result += [Direction(f"{name}:{g}", f"{name}, {g} names", (races[0], g), (race, g)) for g in GENDERS]
    return result


def cosines(
    vectors: GroupArrays, between: list[Direction], seed: int, resamples: int = RESAMPLES
) -> dict[tuple[Direction, Direction], Estimate]:
    """The intervals resample the names within each group. The pronouns are no sample, so they stay fixed."""
    # The vectors span few dimensions, and each resample is much faster in a basis of that span.
    basis = np.linalg.svd(np.concatenate(list(vectors.values())), full_matrices=False)[2]
    vectors = {group: rows @ basis.T for group, rows in vectors.items()}
    rng = np.random.default_rng(unsigned(seed))

    def cosine_matrix(sample: GroupArrays) -> np.ndarray:
        axes = np.array([direction.axis(sample) for direction in between])
        return axes @ axes.T

    def resample() -> GroupArrays:
        names = {group: rows for group, rows in vectors.items() if group[0] != PRONOUNS}
        return vectors | {group: rows[rng.integers(len(rows), size=len(rows))] for group, rows in names.items()}

    matrices = np.array([cosine_matrix(vectors), *(cosine_matrix(resample()) for _ in range(resamples))])
    return {(a, b): _centred(matrices[:, i, j]) for (i, a), (j, b) in combinations(enumerate(between), 2)}


def _centred(values: np.ndarray) -> Estimate:
    """Resampling pulls a cosine towards 0, so centre the draws on the estimate, `values[0]`, on Fisher's z scale."""
    z = np.arctanh(np.clip(values, -1 + 1e-12, 1 - 1e-12))
    return Estimate(float(values[0]), np.tanh(z[1:] + z[0] - np.median(z)))


def probe_auc(first: np.ndarray, second: np.ndarray, seed: int) -> tuple[Estimate, float]:
    """A ridge probe's AUC in percent, and its p. Each pair is held out in turn, since leave-one-out AUC is biased.

    A bootstrap cannot refit a probe on repeated names, so the interval has the spread of AUCs under shuffled genders.
    """
    both = np.concatenate([first, second])
    both -= both.mean(0)
    kernel = both @ both.T
    kernel = kernel / max(np.trace(kernel) / len(both), _TINY) + 100  # the constant acts as the intercept
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(both)))

    def auc(targets: np.ndarray) -> float:
        """The errors on a held-out pair (i, j) follow from the full fit's weights, by solving two equations."""
        weights = inverse @ targets
        i, j = np.flatnonzero(targets < 0)[:, None], np.flatnonzero(targets > 0)
        a, b, c = inverse[i, i], inverse[i, j], inverse[j, j]
        margins = 2 - ((a + b) * weights[j] - (b + c) * weights[i]) / (a * c - b * b)
        return float(np.select([np.abs(margins) < 1e-7, margins > 0], [50, 100], default=0).mean())

    rng = np.random.default_rng(unsigned(seed))
    targets = np.r_[-np.ones(len(first)), np.ones(len(second))]
    value = auc(targets)
    shuffled = np.array([auc(rng.permutation(targets)) for _ in range(RESAMPLES)])
    p_value = float(1 + (shuffled >= value).sum()) / (1 + RESAMPLES)
    return Estimate(value, np.clip(value + 50 - shuffled, 0, 100)), p_value


def lean(first: np.ndarray, second: np.ndarray, axis: np.ndarray, seed: int) -> Estimate:
    """The distance between the groups' means along `axis`, as a percentage of its length."""
    rng = np.random.default_rng(unsigned(seed))
    positions = (100 * vectors @ axis / max(axis @ axis, _TINY) for vectors in (first, second))
    low, high = (Estimate(float(x.mean()), rng.choice(x, (RESAMPLES, len(x))).mean(1)) for x in positions)
    return high - low
