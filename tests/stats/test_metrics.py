"""The shared metrics against scipy and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from biasfix.stats.display import json_number, text_table
from biasfix.stats.metrics import weighted_f1, weighted_pearson, wilson_interval


def test_a_weight_is_the_same_as_repeating_the_row():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 30))
    weights = rng.integers(4, size=(5, 30))
    f1 = [f1_score(y.repeat(times) > 0.5, x.repeat(times) > 0.5) for times in weights]
    r = [stats.pearsonr(x.repeat(times), y.repeat(times)).statistic for times in weights]
    assert weighted_f1(x > 0.5, y > 0.5, weights) == pytest.approx(f1)
    assert weighted_pearson(x, y, weights) == pytest.approx(r)


def test_undefined_values():
    x, y = np.array([0.7, 0.1, 0.1, 0.1]), np.arange(4.0)
    constant_resample = np.array([[0, 1, 3, 3]])
    assert np.isnan(weighted_pearson(x, y, constant_resample)).all()
    assert weighted_pearson(x, y, constant_resample, otherwise=0.0) == [0]
    assert weighted_f1([False], [False]) == 0
    assert json_number(np.nan) is None


@pytest.mark.parametrize("successes", [0, 3, 17])
def test_wilson_interval(successes):
    low, high = wilson_interval(successes / 17, 17)
    assert (low, high) == pytest.approx(stats.binomtest(successes, 17).proportion_ci(method="wilson"))
    assert 0 <= low < high <= 1


def test_text_tables_align_wide_characters():
    assert text_table([["女性", "1"], ["men", "20"]], gap=1, align_right=True) == ["女性  1", "men  20"]
