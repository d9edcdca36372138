"""The public functions, called as they are in a notebook."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import biasfix
from support.samples import BIASED, save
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


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: biasfix.load(3), "pack=3"),
        (lambda: biasfix.load(TINY_PACK, threshold="0.5"), "threshold='0.5'"),
        (lambda: biasfix.load(TINY_PACK).rewrite("a", temperatures=0.5), "temperatures=0.5"),
        (lambda: biasfix.load(TINY_PACK).detect(None), "NoneType"),
        (lambda: biasfix.load(TINY_PACK).detect(b"a"), "bytes"),
        (lambda: biasfix.load(TINY_PACK).detect(pd.DataFrame({"text": ["a"]})), "one column"),
        (lambda: biasfix.load(TINY_PACK).rewrite({"text": ["a"]}), "one column"),
        (lambda: biasfix.detect_files(None, "-", text=pd.DataFrame({"text": ["a"]})), "columns"),
        (lambda: biasfix.detect_files([1], "-"), "files="),
        (lambda: biasfix.detect_files(None, None, text="a"), "output=None"),
        (lambda: biasfix.detect_files(None, "-", text="a", pack=TINY_PACK, progress=True), "progress=True"),
        (lambda: biasfix.swap_files(None, "-", text="a", separator=1), "separator=1"),
        (lambda: biasfix.report(__file__, "-", max_rows="1"), "max_rows="),
        (lambda: biasfix.fairness(pd.DataFrame({"a": [1]}), group="a", label="b"), "file="),
        (lambda: biasfix.SelfDebias(strength="1"), "strength '1'"),
        (lambda: biasfix.SelfDebias(biases=1), "bias 1"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, named):
    with pytest.raises(biasfix.UsageError, match=named):
        call()


def test_an_error_in_the_callers_own_code_is_left_as_it_is(tmp_path):
    with pytest.raises(ValueError, match="invalid literal"):
        biasfix.swap_files(None, tmp_path / "a.txt", text=["a"], progress=lambda *_: int("x"))


def test_every_mark_of_a_missing_value_is_empty():
    records = biasfix.load(TINY_PACK).detect([pd.NA, pd.NaT, np.float32("nan"), None, 1.5])
    assert [record.bias.status for record in records] == ["empty"] * 4 + ["error"]


def test_a_used_pipeline_can_be_pickled_with_its_settings(tmp_path, monkeypatch):
    policy = save(tmp_path / "policy.json", {"format": 1, "allowed": [BIASED["en"]]})
    monkeypatch.chdir(TINY_PACK.parent)
    pipeline = biasfix.load(TINY_PACK.name, policy=policy)
    records = list(pipeline.rewrite(BIASED.values()))
    assert [record.bias.biased for record in records] == [True, False]
    pickled = pickle.dumps(pipeline)
    policy.unlink()
    monkeypatch.chdir(tmp_path)
    assert list(pickle.loads(pickled).rewrite(BIASED.values())) == records


def test_threads_can_share_a_pipeline():
    texts = [f"{text} It is {number} now." for number in range(6) for text in BIASED.values()]
    shared = biasfix.load(TINY_PACK)
    with ThreadPoolExecutor(4) as threads:
        records = list(threads.map(lambda text: next(shared.rewrite(text)), texts))
    assert records == list(biasfix.load(TINY_PACK).rewrite(texts))
