import numpy as np
import pytest

from biasfix.core.records import Bias
from biasfix.moderation.train.calibration import HeldOutMetrics, fit_platt


@pytest.mark.parametrize(("scale", "shift"), [(0.5, 0), (1, -1), (2, 0.5)])
def test_calibration_undoes_a_known_distortion_whatever_the_share_of_biased_rows(scale, shift):
    truth = np.arange(20_000) % 5 == 0
    logits = np.random.default_rng(0).normal(2.0 * truth - 1, 2**0.5)  # each is its own log-likelihood ratio
    scores = 1 / (1 + np.exp(-(logits - shift) / scale))
    assert fit_platt(truth, scores) == pytest.approx((scale, shift + np.log(0.3 / 0.7)), abs=0.1)
    assert fit_platt(truth, 1 - scores) is fit_platt(truth[:100], scores[:100]) is None


@pytest.mark.parametrize(("biased", "clean", "auc"), [(0, 0, None), (3, 3, None), (9, 200, None), (10, 10, 1.0)])
def test_too_few_held_out_rows_give_no_figure(biased, clean, auc):
    truth = np.arange(biased + clean) < biased
    verdicts = [Bias(status="ok", biased=flag, score=float(flag), votes=6 * flag, experts=6) for flag in truth]
    metrics = HeldOutMetrics.measure(truth, verdicts)
    assert (metrics.rows, metrics.auc, metrics.f1) == (biased + clean, auc, auc)
    assert ("AUC" in str(metrics)) == (auc is not None)
