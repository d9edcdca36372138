"""Which rows stay, under the seven downsampling strategies. A cell is the rows of one group and one class."""

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.table.columns import Categories
from biasfix.formats.table.table import quoted
from biasfix.stats.strategies import Step, Strategy


def counts_of(groups: Categories, classes: Categories, rows: np.ndarray) -> np.ndarray:
    """Shape (groups, classes)."""
    shape = len(groups.values), len(classes.values)
    cells = np.ravel_multi_index((groups.codes[rows], classes.codes[rows]), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def downsample(step: Step, groups: Categories, classes: Categories, rows: np.ndarray, seed: int) -> np.ndarray:
    """Those of `rows` that stay, in their order. They are drawn without replacement."""
    counts = counts_of(groups, classes, rows)
    if step in (Step.EQUAL_GROUPS, Step.EQUAL_CLASSES):
        by = groups if step is Step.EQUAL_GROUPS else classes
        strata, sizes = by.codes[rows], counts.sum(1 if by is groups else 0)
        if not sizes.all():
            raise BiasfixError(f"{Strategy((step,))}: no row is {by.values[sizes.argmin()]!r}; add rows of it")
        wanted = np.full_like(sizes, sizes.min())
    else:
        strata = groups.codes[rows] * counts.shape[1] + classes.codes[rows]
        wanted = _checked(step, counts, groups, classes).ravel()
    rng = np.random.default_rng(seed % 2**64)
    kept = [rng.choice(rows[strata == stratum], size, replace=False) for stratum, size in enumerate(wanted)]
    return np.sort(np.concatenate(kept))


def _checked(step: Step, counts: np.ndarray, groups: Categories, classes: Categories) -> np.ndarray:
    def too_small(cells: np.ndarray, needs: np.ndarray) -> BiasfixError:
        group, label = np.argwhere(cells)[0]
        return BiasfixError(
            f"{Strategy((step,))}: the cell of {groups.column} {groups.values[group]!r} and {classes.column} "
            f"{classes.values[label]!r} is too small, with {counts[group, label]:,} rows where it needs "
            f"{needs[group, label]:,}; add rows, or choose "
            + (Step.EQUAL_CELLS if counts.all() else f"{Step.EQUAL_GROUPS} or {Step.EQUAL_CLASSES}")
        )

    if step in (Step.TRIM_SMALLER, Step.TRIM_LARGER) and counts.shape != (2, 2):
        many = groups if len(groups.values) != 2 else classes
        raise BiasfixError(
            f"{Strategy((step,))}: it needs two groups and two classes, and {many.column} has {quoted(many.values)}; "
            f"choose {Step.COPY_SMALLER} or {Step.EQUAL_CELLS}"
        )
    if not counts.all():
        raise too_small(counts == 0, np.ones_like(counts))
    wanted = _targets(step, counts)
    if (wanted > counts).any():
        raise too_small(wanted > counts, wanted)
    if not wanted.all():
        group, label = np.argwhere(wanted == 0)[0]
        raise BiasfixError(
            f"{Strategy((step,))}: the cells are too small, since no row would be left of {groups.values[group]!r} and "
            f"{classes.values[label]!r}; add rows, or choose {Step.EQUAL_CELLS}"
        )
    return wanted


def _targets(step: Step, counts: np.ndarray) -> np.ndarray:
    """Of groups or classes of one size, the first counts as the smaller."""
    smaller, wanted = counts.sum(1).argmin(), counts.copy()
    if step is Step.EQUAL_CELLS:
        wanted[:] = counts.min()
    elif step is Step.COPY_SMALLER:
        wanted[:] = counts[smaller]
    elif step is Step.EQUAL_WITHIN:
        wanted[:] = counts[:, [counts.sum(0).argmin()]]
    else:
        cut = smaller if step is Step.TRIM_SMALLER else 1 - smaller
        own, other = counts[cut], counts[1 - cut]
        # Only the class that is over-represented here lies above what the other group's ratio allows.
        wanted[cut] = np.minimum(own, own[::-1] * other // other[::-1])
    return wanted
