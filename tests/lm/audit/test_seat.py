import json
import math

import numpy as np
import pytest

from biasfix.lm.audit.seat import effect_size, mean_absolute_effect, p_value, word_numbers


def associations(x, y, a, b):
    return np.vstack([x, y]) @ (a.mean(0) - b.mean(0))


def test_a_negative_association_is_significant_only_when_two_sided():
    rng = np.random.default_rng(0)
    units = np.arange(6)
    sets = [rng.normal(size=(6, 8)) / 10 + np.eye(8)[axis] for axis in (1, 0, 0, 1)]
    s = associations(*(vectors / np.linalg.norm(vectors, axis=1)[:, None] for vectors in sets))
    assert effect_size(s, units, units, seed=0).value == pytest.approx((s[:6].mean() - s[6:].mean()) / s.std(ddof=1))
    assert p_value(s, units, units, two_sided=False, seed=0) == 1
    assert p_value(s, units, units, two_sided=True, seed=0) == 2 / math.comb(12, 6)


def test_the_mean_effect_lies_in_its_interval_even_with_no_association():
    rng = np.random.default_rng(0)
    units = np.arange(8)
    for _ in range(20):
        effects = [effect_size(associations(*rng.normal(size=(4, 8, 16))), units, units, seed) for seed in range(6)]
        mean = mean_absolute_effect(effects)
        assert mean.interval[0] <= mean.value <= mean.interval[1]


def test_sentences_are_grouped_by_their_word():
    assert list(word_numbers(["This is a man.", "A man is here.", "These are men.", "This is a boy."])) == [0, 0, 0, 1]


@pytest.mark.slow
def test_each_published_set_has_as_many_words_as_its_partner(public_data):
    paths = list((public_data / "seat").glob("*.jsonl"))
    assert paths
    for path in paths:
        test = json.loads(path.read_bytes())
        counts = [word_numbers(test[name]["examples"]).max() for name in ("targ1", "targ2", "attr1", "attr2")]
        assert counts[::2] == counts[1::2], path.name
