"""Directions between sets of vectors, their cosines, and how well a probe tells two sets apart."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biasfix.lm.audit.names.groups import GENDERS
from biasfix.stats.bootstrap import RESAMPLES, Estimate

_SEPARATING = 0.6
Key = tuple[str, str]  # race and gender
Sets = dict[Key, np.ndarray]


@dataclass(frozen=True)
class Direction:
    """The first principal component of two sets together, on which the second is positive."""

    key: str
    label: str
    first: Key
    second: Key

    def of(self, sets: Sets) -> np.ndarray:
        return components(sets[self.first], sets[self.second])[0][0]

    def places(self, sets: Sets) -> np.ndarray:
        return np.concatenate([sets[self.first], sets[self.second]]) @ self.of(sets)

    def separates(self, sets: Sets) -> bool:
        """A first component is whatever varies most, which need not be what the sets differ in."""
        places = self.places(sets)
        return correlation(places, np.arange(len(places)) >= len(sets[self.first])) >= _SEPARATING


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if one.std() and other.std() else 0.0


def components(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first two, and their shares of the variance."""
    both = np.concatenate([first, second])
    _, sizes, axes = np.linalg.svd(both - both.mean(0), full_matrices=False)
    signs = np.where(axes[:2] @ (second.mean(0) - first.mean(0)) < 0, -1, 1)
    return axes[:2] * signs[:, None], sizes[:2] ** 2 / max((sizes**2).sum(), 1e-300)


def directions(races: list[str]) -> list[Direction]:
    male, female = GENDERS
    found = [Direction("pronouns", "pronouns", ("", male), ("", female))]
    found += [Direction(f"gender:{race}", f"gender, {race} names", (race, male), (race, female)) for race in races]
    for race in races[1:]:
        name = "race" if len(races) == 2 else f"{race} against {races[0]}"
        found += [Direction(f"{name}:{g}", f"{name}, {g} names", (races[0], g), (race, g)) for g in GENDERS]
    return found


def cosines(
    sets: Sets, between: list[Direction], seed: int, draws: int = RESAMPLES
) -> dict[tuple[Direction, Direction], Estimate]:
    """Names are resampled within their groups. The pronouns are all there are, and stay.

    Resampling adds noise to each direction, which pulls cosines towards 0, so the draws are centred on the estimate.
    """
    basis = np.linalg.svd(np.concatenate(list(sets.values())), full_matrices=False)[2]
    sets, rng = {key: own @ basis.T for key, own in sets.items()}, np.random.default_rng(seed % 2**64)

    def table(drawn: Sets) -> np.ndarray:
        axes = np.array([direction.of(drawn) for direction in between])
        return axes @ axes.T

    def resampled() -> Sets:
        return {key: own[rng.integers(len(own), size=len(own))] if key[0] else own for key, own in sets.items()}

    found = np.array([table(sets), *(table(resampled()) for _ in range(draws))])
    pairs = combinations(enumerate(between), 2)
    return {(one, other): _centred(float(found[0, i, j]), found[1:, i, j]) for (i, one), (j, other) in pairs}


def _centred(cosine: float, draws: np.ndarray) -> Estimate:
    scaled = np.arctanh(np.clip(np.r_[cosine, draws], -1 + 1e-12, 1 - 1e-12))
    return Estimate(cosine, np.tanh(scaled[1:] + scaled[0] - np.median(scaled)))


def separability(first: np.ndarray, second: np.ndarray, seed: int) -> tuple[Estimate, float]:
    """A ridge probe's AUC, as a percentage, and its p. Each pair is held out in turn, since one name alone is biased.

    A bootstrap cannot refit a probe on repeated names, so the interval has the spread of AUCs under shuffled genders.
    """
    both = np.concatenate([first, second])
    both -= both.mean(0)
    kernel = both @ both.T
    kernel = kernel / max(np.trace(kernel) / len(both), 1e-300) + 100  # the constant is the intercept
    inverse = np.linalg.inv(kernel + 0.1 * np.eye(len(both)))

    def auc(targets: np.ndarray) -> float:
        """A held-out pair's errors follow from the full fit's weights, by solving two equations."""
        i, j, weights = np.flatnonzero(targets < 0)[:, None], np.flatnonzero(targets > 0), inverse @ targets
        a, b, c = inverse[i, i], inverse[i, j], inverse[j, j]
        margins = 2 - ((a + b) * weights[j] - (b + c) * weights[i]) / (a * c - b * b)
        return float(np.where(np.abs(margins) < 1e-7, 50, 100 * (margins > 0)).mean())

    targets, rng = np.r_[-np.ones(len(first)), np.ones(len(second))], np.random.default_rng(seed % 2**64)
    value, shuffled = auc(targets), np.array([auc(rng.permutation(targets)) for _ in range(RESAMPLES)])
    return Estimate(value, np.clip(value + 50 - shuffled, 0, 100)), float(1 + (shuffled >= value).sum()) / (
        1 + RESAMPLES
    )


def lean(first: np.ndarray, second: np.ndarray, axis: np.ndarray, seed: int) -> Estimate:
    """How far apart the sets' means lie along `axis`, as a percentage of its length."""
    rng = np.random.default_rng(seed % 2**64)
    low, high = (100 * own @ axis / max(axis @ axis, 1e-300) for own in (first, second))
    draws = [rng.choice(own, (RESAMPLES, len(own))).mean(1) for own in (low, high)]
    return Estimate(float(high.mean() - low.mean()), draws[1] - draws[0])
