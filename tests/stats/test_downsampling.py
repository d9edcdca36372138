import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.formats.table.columns import Categories
from biasfix.stats.downsampling import cell_counts, downsample
from biasfix.stats.strategies import DOWNSAMPLING, Step, StrategyError


def is_possible(step, counts):
    """Whether the documented rule can be met, worked out without the code under test."""
    if step in (Step.EQUAL_GROUPS, Step.EQUAL_CLASSES):
        return counts.sum(1 if step is Step.EQUAL_GROUPS else 0).all()
    if not counts.all():
        return False
    smaller, rarer = counts.sum(1).argmin(), counts.sum(0).argmin()
    if step is Step.MATCH_SMALLER:
        return (counts >= counts[smaller]).all()
    if step is Step.EQUAL_CLASSES_PER_GROUP:
        return (counts.min(1) == counts[:, rarer]).all()
    if step is Step.EQUAL_CELLS:
        return True
    if len(counts) != 2:
        return False
    trimmed = smaller if step is Step.TRIM_SMALLER else 1 - smaller
    (a, b), (c, d) = counts[trimmed], counts[1 - trimmed]
    return b * c >= d and a * d >= c  # the ratio c : d leaves at least one row of each class


@pytest.mark.parametrize("step", DOWNSAMPLING)
@given(st.lists(st.lists(st.integers(0, 40), min_size=2, max_size=2), min_size=2, max_size=3))
def test_counts_end_balanced_and_are_refused_only_if_that_is_impossible(step, counts):
    before = np.array(counts)
    cells = np.repeat(np.arange(before.size), before.ravel())
    groups = Categories("g", list("abc")[: len(before)], cells // 2)
    classes = Categories("c", ["x", "y"], cells % 2)
    if not is_possible(step, before):
        with pytest.raises(StrategyError):
            downsample(step, groups, classes, np.arange(len(cells)), seed=0)
        return
    kept = downsample(step, groups, classes, np.arange(len(cells)), seed=0)
    after = cell_counts(groups, classes, kept)
    assert (np.diff(kept) > 0).all()
    if step in (Step.TRIM_SMALLER, Step.TRIM_LARGER):
        assert (after != before).sum() <= 1
        assert abs(after[0, 0] * after[1, 1] - after[0, 1] * after[1, 0]) < after.max()
    else:
        equal = {"1.1": after.sum(1), "1.2": after.sum(0), "1.4": after, "1.5": after.T, "1.6": after.ravel()}
        assert not np.ptp(equal[step.code], axis=0).any()
