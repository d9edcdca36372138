"""The seven strategies that remove rows. A cell is the rows of one group and one class."""

import numpy as np

from biasfix.core.seeds import unsigned
from biasfix.formats.table.columns import Categories
from biasfix.formats.table.table import quoted
from biasfix.stats.strategies import Step, StrategyError


def cell_counts(groups: Categories, classes: Categories, rows: np.ndarray) -> np.ndarray:
    """The number of `rows` in each cell, with the shape (groups, classes)."""
    shape = len(groups.values), len(classes.values)
    cells = np.ravel_multi_index((groups.codes[rows], classes.codes[rows]), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def downsample(step: Step, groups: Categories, classes: Categories, rows: np.ndarray, seed: int) -> np.ndarray:
    """The `rows` that are kept, in order. They are drawn without replacement."""
    for categories in {Step.EQUAL_GROUPS: [groups], Step.EQUAL_CLASSES: [classes]}.get(step, [groups, classes]):
        if rare := categories.rare:
            cause = f"so few rows have {categories.column} {quoted(rare)} that the rest would be cut to almost nothing"
            raise StrategyError(f"{step.label}: {cause}", "correct those rows, or remove them")
    if step in (Step.EQUAL_GROUPS, Step.EQUAL_CLASSES):
        categories = groups if step is Step.EQUAL_GROUPS else classes
        strata = categories.codes[rows]
        sizes = np.bincount(strata, minlength=len(categories.values))
        if not sizes.all():
            raise StrategyError(f"{step.label}: no row is {categories.values[sizes.argmin()]!r}", "add such rows")
        targets = np.full_like(sizes, sizes.min())
    else:
        strata = groups.codes[rows] * len(classes.values) + classes.codes[rows]
        targets = _checked_targets(step, cell_counts(groups, classes, rows), groups, classes).ravel()
    rng = np.random.default_rng(unsigned(seed))
    kept = [rng.choice(rows[strata == stratum], size, replace=False) for stratum, size in enumerate(targets)]
    return np.sort(np.concatenate(kept))


def _checked_targets(step: Step, counts: np.ndarray, groups: Categories, classes: Categories) -> np.ndarray:
    if step in (Step.TRIM_SMALLER, Step.TRIM_LARGER) and counts.shape != (2, 2):
        wrong = groups if len(groups.values) != 2 else classes
        cause = f"it needs two groups and two classes, and {wrong.column} has {quoted(wrong.values)}"
        raise StrategyError(f"{step.label}: {cause}", f"choose {Step.MATCH_SMALLER} or {Step.EQUAL_CELLS}")
    targets = _targets(step, counts) if counts.all() else np.ones_like(counts)  # every cell needs at least one row
    if (targets > counts).any():
        group, label = np.argwhere(targets > counts)[0]
        alternative = Step.EQUAL_CELLS if counts.all() else f"{Step.EQUAL_GROUPS} or {Step.EQUAL_CLASSES}"
        cell = f"the cell of {groups.column} {groups.values[group]!r} and {classes.column} {classes.values[label]!r}"
        cause = f"{cell} is too small, with {counts[group, label]:,} rows where it needs {targets[group, label]:,}"
        raise StrategyError(f"{step.label}: {cause}", f"add rows, or choose {alternative}")
    if not targets.all():
        group, label = np.argwhere(targets == 0)[0]
        cause = f"no row would be left of {groups.values[group]!r} and {classes.values[label]!r}"
        raise StrategyError(f"{step.label}: {cause}", f"add rows, or choose {Step.EQUAL_CELLS}")
    return targets


def _targets(step: Step, counts: np.ndarray) -> np.ndarray:
    """How many rows each cell keeps. If two groups or classes have the same size, the first counts as smaller."""
    smaller = counts.sum(1).argmin()
    targets = counts.copy()
    if step is Step.EQUAL_CELLS:
        targets[:] = counts.min()
    elif step is Step.MATCH_SMALLER:
        targets[:] = counts[smaller]
    elif step is Step.EQUAL_CLASSES_PER_GROUP:
        targets[:] = counts[:, [counts.sum(0).argmin()]]
    else:
        group = smaller if step is Step.TRIM_SMALLER else 1 - smaller
        trimmed, other = counts[group], counts[1 - group]
        # Only the over-represented class has more rows than the other group's ratio allows.
        targets[group] = np.minimum(trimmed, trimmed[::-1] * other // other[::-1])
    return targets
