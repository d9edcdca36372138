"""Cross-validating a random forest under each strategy. Test rows are never rebalanced, and their speakers are new."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from biasfix.core.errors import InputError, UsageError
from biasfix.core.progress import Progress
from biasfix.core.seeds import unsigned
from biasfix.stats.strategies import Step, Strategy, StrategyError
from biasfix.tables.fairness.comparison import StrategyComparison, Trial
from biasfix.tables.fairness.gaps import group_metrics, reference_group
from biasfix.tables.rebalance.apply import Rebalancer
from biasfix.tables.rebalance.dataset import Dataset
from biasfix.tables.rebalance.options import StrategyOptions

Folds = list[tuple[Rebalancer, np.ndarray]]  # for each fold, a rebalancer of its training rows, and its test rows


def compare_strategies(
    options: StrategyOptions,
    named: list[Strategy],
    try_all: bool,
    count: int,
    reference: str | None,
    progress: Progress,
) -> StrategyComparison:
    """Try the baseline and the `named` strategies in `count` folds. `try_all` adds each step that the table allows."""
    loader, required = options.loader, [Strategy(), *named]
    strategies = list(dict.fromkeys([*required, *(Strategy((step,)) for step in Step if try_all)]))

    @contextmanager
    def skip_if_impossible(strategy: Strategy) -> Iterator[None]:
        try:
            yield
        except StrategyError as error:
            if strategy in required:
                raise
            loader.warn(f"skipped: {error}")
            strategies.remove(strategy)

    for strategy in strategies.copy():
        with skip_if_impossible(strategy):
            options.resolve(strategy.steps)
    data = loader.load(options.predictors, options.columns.get(Step.NORMALISE, []))
    if not data.predictors:
        hint = "add columns other than the group, label and speaker"
        raise InputError(f"{loader.table.source.name}: no predictors", hint)
    reference = reference_group(data.groups, reference)
    folds = _split(data, options, count)
    for strategy in strategies.copy():
        with skip_if_impossible(strategy):
            _check(strategy, folds)
    trials = []
    for strategy in strategies.copy():
        with skip_if_impossible(strategy):
            trials.append(_cross_validate(strategy, data, folds, reference, progress))
    settings = [f"folds:{count}", f"trees:{options.trees}", *options.signature]
    return StrategyComparison(data, trials[0].metrics, settings, loader.warnings, trials)


def _split(data: Dataset, options: StrategyOptions, count: int) -> Folds:
    """Each row is tested once, and the cells are spread over the folds as evenly as the speakers allow."""
    cells = data.groups.codes * len(data.classes.values) + data.classes.codes
    units, noun = (data.speakers.codes, "speakers") if data.speakers else (np.arange(len(data)), "rows")
    for code, group in enumerate(data.groups.values):
        if len(np.unique(units[data.groups.codes == code])) < 2:
            raise InputError(f"{group!r} has fewer than two {noun}", "add some, to train on one and test on another")
    if count > (limit := min(len(np.unique(units)), np.bincount(cells).max())):
        hint = "add rows" if limit < 2 else f"pass {limit} or fewer"
        raise UsageError(f"--folds {count}: too many for these {noun}", hint)
    kfold = StratifiedGroupKFold if data.speakers else StratifiedKFold
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about cells with fewer rows than folds
        splits = kfold(count, shuffle=True, random_state=unsigned(options.seed, bits=32)).split(cells, cells, units)
        return [(Rebalancer(data, options, train), test) for train, test in splits if len(test)]


def _check(strategy: Strategy, folds: Folds) -> None:
    for number, (rebalancer, _) in enumerate(folds, 1):
        try:
            rebalancer.check(strategy)
        except StrategyError as error:
            raise StrategyError(f"in the training rows of fold {number}, {error.message}", error.hint) from error


def _cross_validate(strategy: Strategy, data: Dataset, folds: Folds, reference: str, progress: Progress) -> Trial:
    correct = np.zeros(len(data), bool)
    sizes = []
    progress(strategy.name, 0, len(folds))
    for number, (rebalancer, test) in enumerate(folds, 1):
        training = rebalancer.apply(strategy)
        forest = rebalancer.fit_forest(training, training.rows, data.classes.codes)
        correct[test] = forest.predict(training.matrix(test)) == data.classes.codes[test]
        sizes.append((len(training.rows), len(training.predictors)))
        progress(strategy.name, number, len(folds))
    rows, predictors = np.mean(sizes, 0).round().astype(int).tolist()
    return Trial(strategy, group_metrics(data, correct, reference), rows, predictors)
