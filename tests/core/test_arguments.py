"""The public functions, called as they are in a notebook."""

import numpy as np
import pytest

import biasfix
from support.samples import BIASED
from support.tables import leaky, write
from support.tiny_pack import TINY_PACK


def test_numpy_values_give_the_same_output_as_plain_ones(tmp_path):
    plain = {"text": list(BIASED.values()), "threshold": 0.5, "seed": 1, "temperatures": [0.0, 0.5]}
    for name, options in (("plain", plain), ("numpy", {key: np.array(value)[()] for key, value in plain.items()})):
        biasfix.rewrite_files(None, tmp_path / f"{name}.jsonl", pack=TINY_PACK, **options)
    assert (tmp_path / "numpy.jsonl").read_bytes() == (tmp_path / "plain.jsonl").read_bytes() != b""
    (record,) = biasfix.load(TINY_PACK, threshold=np.float64(0.5)).rewrite(np.array([BIASED["en"]]))
    assert record.to_dict()["text"] == BIASED["en"]


def test_a_group_can_be_named_by_a_number(tmp_path):
    rows = [
        row | {"gender": int(row["gender"] == "Male"), "guess": row["r"]} for row in leaky(speakers=10, rows_each=10)
    ]
    report = biasfix.fairness(
        write(tmp_path / "a.csv", rows), group="gender", label="r", prediction="guess", reference=0
    )
    assert "reference:0" in report.to_dict()["signature"]


def test_one_flag_needs_no_list():
    assert biasfix.serve(dry_run=True, flags="--enforce-eager")[-1] == "--enforce-eager"


@pytest.mark.parametrize(
    "call",
    [
        lambda folder: biasfix.generate(model=folder),
        lambda folder: biasfix.debias(model=folder, method="leace", output=folder / "out"),
        lambda folder: biasfix.calibrate([], folder / "policy.json"),
    ],
)
def test_no_input_is_refused_and_not_awaited_on_standard_input(call, tmp_path):
    with pytest.raises(biasfix.UsageError, match="no input"):
        call(tmp_path)


def test_compare_does_not_ignore_settings(tmp_path):
    with pytest.raises(biasfix.UsageError, match="self_debias"):
        biasfix.compare(tmp_path, self_debias=biasfix.SelfDebias(strength=0))
