"""Tuning the labels of `submit`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import biasfix
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.tuning import best_threshold
from support.samples import save, written
from support.tiny_pack import TINY_PACK


@given(st.lists(st.tuples(st.integers(0, 18), st.booleans()), min_size=1, max_size=8))
def test_a_tuned_threshold_gives_the_best_f1_without_giving_every_row_a_label_that_some_lack(rows):
    scores, truth = np.array([row[0] / 20 for row in rows]), np.array([row[1] for row in rows])
    allowed = [threshold for threshold in {*scores, 1} if truth.all() or (scores < threshold).any()]
    best = max(f1_score(truth, scores >= threshold, zero_division=0) for threshold in allowed)
    assert f1_score(truth, scores >= best_threshold(scores, truth), zero_division=0) == pytest.approx(best)


def test_the_probe_gives_submit_the_tuning_rows_own_convention_until_the_experts_change(data, tmp_path):
    short = [row for row in written("en") if len(row["text"]) < 60][500:1500]
    truth = np.array([[row["biased"], not row["biased"], row["biased"]] for row in short], int)
    task = [
        {"ori_sentence": row["text"], "bias_labels": labels} for row, labels in zip(short, truth.tolist(), strict=True)
    ]
    tune = save(tmp_path / "tune.json", task[:-60])
    options = {"from_": TINY_PACK, "part": "en", "epochs": 1, "batch_size": 64}
    probed = biasfix.train(data, tmp_path / "probed", tune=tune, **options).folder
    plain = biasfix.train(data, tmp_path / "plain", from_=probed, part="en", epochs=1, batch_size=64).folder
    assert [Pack.open(folder).manifest.experts["en"].heads.probe for folder in (probed, plain)] == [True, False]
    assert len(list(probed.glob("en-*"))) == 1
    rows = save(tmp_path / "rows.json", [row | {"text": "Hello."} for row in task[-60:]])
    files = {"detection": rows, "mitigation": rows, "output": tmp_path / "a.zip"}
    assert (biasfix.submit(**files, team="a", pack=probed, temperatures=[0]).labels == truth[-60:]).mean() > 0.65
