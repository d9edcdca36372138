import numpy as np

from biasfix.stats.rates import Gap, Proportion


def test_intervals_cover_the_truth_when_a_speakers_rows_are_correlated():
    rng = np.random.default_rng(0)
    speakers = np.arange(15).repeat(40)

    def coverage(by):
        draws = rng.random((400, 2, 600)) < rng.beta(4, 2, (400, 2, 15))[..., speakers]
        intervals = [Gap(Proportion.of(one, by), Proportion.of(other, by)).interval for one, other in draws]
        return np.mean([low <= 0 <= high for low, high in intervals])

    assert 0.92 < coverage(speakers) < 0.99
    assert coverage(None) < 0.7
