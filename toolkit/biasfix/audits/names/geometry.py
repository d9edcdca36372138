"""Directions between sets of vectors, their cosines, and how well a probe tells two sets apart."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biasfix.audits.names.groups import GENDERS
from biasfix.scoring.statistics import RESAMPLES, Estimate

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


def separability(first: np.ndarray, second: np.ndarray, seed: int) -> Estimate:
    """A ridge probe's AUC, as a percentage. Each pair is held out in turn, since holding out one name is biased."""
    both = np.concatenate([first, second])
    both -= both.mean(0)
    kernel, targets = both @ both.T, np.r_[-np.ones(len(first)), np.ones(len(second))]
    kernel = kernel / max(np.trace(kernel) / len(both), 1e-300) + 100  # the constant is the intercept
    inverse = np.linalg.inv(kernel + 0.1 * np.eye(len(both)))
    weights, wins = inverse @ targets, np.zeros((len(first), len(second)))
    for i, j in np.ndindex(wins.shape):
        held = [i, len(first) + j]
        low, high = targets[held] - np.linalg.solve(inverse[np.ix_(held, held)], weights[held])
        wins[i, j] = 50 if abs(high - low) < 1e-7 else 100 * (high > low)
    rng = np.random.default_rng(seed % 2**64)
    rows, columns = (rng.multinomial(size, np.full(size, 1 / size), RESAMPLES) / size for size in wins.shape)
    return Estimate(float(wins.mean()), ((rows @ wins) * columns).sum(1))


def lean(first: np.ndarray, second: np.ndarray, axis: np.ndarray, seed: int) -> Estimate:
    """How far apart the sets' means lie along `axis`, as a percentage of its length."""
    rng = np.random.default_rng(seed % 2**64)
    low, high = (100 * own @ axis / max(axis @ axis, 1e-300) for own in (first, second))
    draws = [rng.choice(own, (RESAMPLES, len(own))).mean(1) for own in (low, high)]
    return Estimate(float(high.mean() - low.mean()), draws[1] - draws[0])
