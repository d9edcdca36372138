"""A forest under each strategy, tested on rows that the strategy has not touched and speakers that it has not seen."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from biasfix.core.errors import BiasfixError
from biasfix.stats.strategies import Strategy
from biasfix.tables.fairness.gaps import measure
from biasfix.tables.fairness.tradeoffs import Trial
from biasfix.tables.rebalance.applying import Applier
from biasfix.tables.rebalance.choices import Needs
from biasfix.tables.rebalance.dataset import Dataset
from biasfix.tables.rebalance.forests import forest


def folds_of(data: Dataset, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and test rows. Each row is tested once, and the cells are spread as evenly as the speakers allow."""
    cells = data.groups.codes * len(data.classes.values) + data.classes.codes
    units, what = (data.speakers.codes, "speakers") if data.speakers else (np.arange(len(data)), "rows")
    for code, group in enumerate(data.groups.values):
        if len(np.unique(units[data.groups.codes == code])) < 2:
            raise BiasfixError(f"{group!r} has under two {what}, so none is left to learn from when one is tested")
    if count > (most := min(len(np.unique(units)), np.bincount(cells).max())):
        raise BiasfixError(
            f"--folds {count}: too many for these {what}; " + ("add rows" if most < 2 else f"give {most} or fewer")
        )
    splitter = (StratifiedGroupKFold if data.speakers else StratifiedKFold)(
        count, shuffle=True, random_state=seed % 2**32
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of cells with fewer rows than folds
        return [(train, test) for train, test in splitter.split(cells, cells, units) if len(test)]


class Trials:
    def __init__(self, data: Dataset, needs: Needs, folds: int, reference: str) -> None:
        self._data, self._choices, self._reference = data, needs.choices, reference
        self._folds = [(Applier(data, needs, train), test) for train, test in folds_of(data, folds, needs.choices.seed)]

    def check(self, strategy: Strategy) -> None:
        for number, (applier, _) in enumerate(self._folds, 1):
            try:
                applier.check(strategy)
            except BiasfixError as error:
                raise BiasfixError(f"in the training rows of fold {number}, {error}") from error

    def __call__(self, strategy: Strategy, advance: Callable[[int, int], None]) -> Trial:
        classes, right, sizes = self._data.classes.codes, np.zeros(len(self._data), bool), []
        for number, (applier, test) in enumerate(self._folds):
            advance(number, len(self._folds))
            treated = applier(strategy)
            fitted = forest(
                treated.values(treated.rows), classes[treated.rows], self._choices.trees, self._choices.seed
            )
            right[test] = fitted.predict(treated.values(test)) == classes[test]
            sizes.append((len(treated.rows), len(treated.predictors)))
        advance(len(self._folds), len(self._folds))
        rows, predictors = np.mean(sizes, 0).round().astype(int).tolist()
        return Trial(strategy, measure(self._data, right, self._reference), rows, predictors)
