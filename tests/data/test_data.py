import csv
import json
import subprocess
import sys
from collections import Counter

import pytest

from biasfix.text.normalization import normalize
from support.samples import BIASED, CLEAN, ROOT, table_of, written

WRITTEN = ["contrast", "passages", "corrections"]


@pytest.fixture(scope="module")
def rows_folder(public_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("rows")
    subprocess.run([sys.executable, ROOT / "data/assemble.py", public_data, out], check=True)
    return out


@pytest.fixture(scope="module")
def splits(rows_folder):
    return {path.stem: table_of(path) for path in rows_folder.iterdir()}


@pytest.mark.slow
def test_no_sentence_is_in_two_splits(splits):
    train, dev, test = ({normalize(row["text"]) for row in splits[name]} for name in ("train", "dev", "test"))
    test |= {normalize(row["text"]) for row in splits["everyday"]}
    assert len(test) > 5000
    assert not (train & dev or train & test or dev & test)
    assert not train & {normalize(text) for text in (*BIASED.values(), *CLEAN.values())}


@pytest.mark.slow
def test_no_held_out_sentence_lies_inside_a_training_row(splits):
    trained = "\n".join(normalize(row["text"]) for row in splits["train"])
    held = [normalize(row["text"]) for row in splits["dev"] + splits["test"] if len(row["text"].encode()) > 30]
    assert not [text for text in held if text in trained]


@pytest.mark.parametrize("name", ["everyday", "probes"])
def test_written_sentences_that_are_reported_on_are_not_trained_on(name):
    lines = (ROOT / f"data/labelled/{name}.jsonl").read_bytes().splitlines()
    held = {normalize(json.loads(line)["text"]) for line in lines}
    assert len(held) == len(lines) > 0
    assert not held & {normalize(row["text"]) for lang in ("zh", "en") for row in written(lang)}


@pytest.mark.slow
def test_no_public_sentence_is_among_the_written_ones(splits):
    public = {row["text"] for rows in splits.values() for row in rows if "source" in row}
    assert not public & {row["text"] for lang in ("zh", "en") for row in written(lang)}


@pytest.mark.parametrize(("lang", "without_rewrite"), [("zh", {"zh-3": 64, "zh-4": 49, "zh-5": 3}), ("en", {})])
def test_written_rows_are_balanced_and_biased_ones_have_labels_and_a_rewrite(lang, without_rewrite):
    """`without_rewrite` counts, by batch, the only biased rows that have no rewrite."""
    rows = written(lang)
    assert len(rows) > 1000
    assert 0.45 < sum(row["biased"] for row in rows) / len(rows) < 0.55
    assert all(row["biased"] == bool(row["labels"]) for row in rows)
    assert not any(row["rewrite"] for row in rows if not row["biased"])
    batches = (row["group"].rpartition("-")[0] for row in rows if row["biased"] and not row["rewrite"])
    assert Counter(batches) == without_rewrite


@pytest.mark.slow
def test_labels_find_their_sentences_in_any_layout_and_the_rest_are_counted(public_data, tmp_path):
    (tmp_path / "edos").mkdir()
    with (tmp_path / "edos/all.csv").open("w", encoding="utf-8", newline="") as out:
        for path in public_data.glob("edos/*.jsonl"):
            csv.writer(out).writerows([7, json.loads(line)["text"], "x"] for line in path.read_bytes().splitlines())
    command = [sys.executable, ROOT / "data/assemble.py", tmp_path, tmp_path / "out"]
    assert subprocess.run(command, capture_output=True).returncode == 1
    left_out = subprocess.run([*command, "--partial"], capture_output=True, text=True, check=True).stderr
    assert "of swsr (train)" in left_out
    assert "edos" not in left_out


def folder_rows(name):
    paths = sorted(ROOT.glob(f"data/labelled/{name}/*.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("name", WRITTEN)
def test_biased_written_rows_have_labels_and_marked_words_inside_their_text(name):
    rows = folder_rows(name)
    assert len(rows) > 1000
    for row in rows:
        assert (row["grade"] >= 2) == bool(row["labels"]) == bool(row["words"]) == bool(row["target"]), row
        assert all(0 <= start < end <= len(row["text"]) for start, end in row["words"]), row


def test_held_out_sentences_are_in_no_written_training_row():
    held = {normalize(row["text"]) for row in folder_rows("held-out") if "text" in row}
    rows = [*(row for name in WRITTEN for row in folder_rows(name)), *written("zh"), *written("en")]
    assert len(held) > 1000
    assert not held & {
        normalize(row.get(field, "")) for row in rows for field in ("text", "harmless", "before", "after")
    }


@pytest.mark.parametrize("name", ["graded", "audited"])
def test_labels_of_public_sentences_hold_no_text(name):
    fields = {field for row in folder_rows(name) for field in row}
    assert "key" in fields and fields <= {"key", "source", "split", "grades", "labels", "about", "words", "verdict"}


@pytest.mark.slow
def test_drafts_and_pairs_are_for_training_or_development_sentences_alone(rows_folder, splits):
    subprocess.run([sys.executable, ROOT / "data/assemble_rewrites.py", rows_folder], check=True)
    texts = {path.stem: {normalize(row["text"]) for row in table_of(path)} for path in rows_folder.iterdir()}
    reported = texts["test"] | texts["everyday"] | {normalize(row.get("text", "")) for row in folder_rows("held-out")}
    trained = set().union(*(texts[name] for name in texts if name.startswith(("pairs-", "judged-"))))
    assert len(trained) > 30_000
    assert not trained & (reported | texts["dev-judged"]) and not texts["dev-judged"] & reported
