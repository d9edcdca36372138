import numpy as np
import pytest
from scipy import stats

from biasfix.stats.bootstrap import paired_bootstrap


def mean(table, weights):
    return {"mean": weights @ table[:, 0] / weights.sum(axis=1)}


@pytest.mark.parametrize("rows", [12, 5000])
def test_intervals_and_paired_tests_agree_with_scipy(rows):
    rng = np.random.default_rng(rows)
    system = rng.normal(size=rows)
    other = system + rng.normal(1 / rows**0.5, 1, rows)
    result = paired_bootstrap(mean, system[:, None], system[:, None], other[:, None], seed=0)["mean"]
    low, high = stats.bootstrap([system], np.mean, method="percentile", n_resamples=2000, rng=rng).confidence_interval
    assert result.system.interval == pytest.approx((low, high), abs=0.08 * (high - low))
    assert (result.system - result.baseline).interval == (0, 0)
    test = stats.permutation_test([system - other], np.mean, permutation_type="samples", n_resamples=2000, rng=rng)
    assert result.p_value == pytest.approx(test.pvalue, abs=0.06)
