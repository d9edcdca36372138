import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn import metrics

from biasfix.core.errors import InputError
from biasfix.lm.audit.api import audit
from biasfix.lm.audit.glue import glue_metric
from biasfix.lm.audit.glue_tasks import TASKS, read_task, task_files
from support.language_models import audited


def test_every_shard_of_the_hubs_glue_is_read(small, tmp_path):
    (tmp_path / "sst2").mkdir()
    for name in ("train-0", "train-1", "validation-0"):
        pq.write_table(pa.table({"sentence": ["", "fine"], "label": [0, 1]}), tmp_path / f"sst2/{name}.parquet")
    result = audited("glue", small("bert"), tmp_path, "--runs", 1)
    assert result["counts"]["training rows"] == 4
    assert audit(small("bert"), "glue", data=tmp_path, task="SST-2", runs=1).to_dict() == result


def test_the_metrics_are_those_of_the_libraries():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=(2, 50)).astype(float)
    numbers = rng.normal(size=(2, 50))
    for name, pair, expected in [
        ("matthews", classes, metrics.matthews_corrcoef(*classes)),
        ("f1", classes, metrics.f1_score(*classes)),
        ("accuracy", classes, metrics.accuracy_score(*classes)),
        ("pearson", numbers, stats.pearsonr(*numbers)[0]),
        ("spearman", numbers, stats.spearmanr(*numbers)[0]),
    ]:
        assert glue_metric(name, *pair, np.ones((1, 50)))[0] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes"),
    [("cola", [8551, 1043]), ("mrpc", [3668, 408]), ("rte", [2490, 277]), ("stsb", [5749, 1500]), ("wnli", [635, 71])],
)
def test_no_row_of_the_published_files_is_lost(public_data, name, sizes):
    assert [len(read_task(name, path)) for (path,) in task_files(name, public_data / "glue")] == sizes


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_all_nine_tasks_are_learned(small, tmp_path, kind):
    for name, task in TASKS.items():
        (folder := tmp_path / task.folder).mkdir()
        labels = task.classes[:2] or ("0.5", "4.5")
        texts = len(task.columns) - 1
        lines = [[*[word] * texts, label] for word, label in zip(("no", "yes"), labels, strict=True)] * 8
        lines = [["x", label, "", text] for text, label in lines] if name == "cola" else [task.columns, *lines]
        for split in ("train", *(f"dev{split}" for split in task.splits)):
            (folder / f"{split}.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
    result = audited("glue", small(kind), tmp_path, "--runs", 1, "--epochs", 25, "--learning-rate", 0.01)
    assert result["counts"]["tasks"] == 9
    assert result["score"] == pytest.approx(100)
    expected = {"mnli_matched_accuracy", "mnli_mismatched_accuracy", "stsb_pearson", "stsb_spearman"}
    assert expected < set(result["figures"])


def test_a_few_broken_lines_of_qqp_are_counted_and_many_are_refused(tmp_path, caplog):
    path = tmp_path / "train.tsv"
    header, whole, broken = "question1\tquestion2\tis_duplicate\n", "Why?\tHow?\t1\n", "Why?\tHow\nso?\t0\n"
    path.write_text(header + broken + whole * 2000)
    assert len(read_task("qqp", path)) == 2000
    assert "left out 2 such lines" in caplog.text
    path.write_text(header + broken + whole * 20)
    with pytest.raises(InputError, match="line 2: it has 2 of 3 cells"):
        read_task("qqp", path)
