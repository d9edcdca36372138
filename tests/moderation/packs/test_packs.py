import json
import shutil

import numpy as np
import pytest

import biasfix
from biasfix.moderation.packs.pack import Pack
from support.command import refused, rows, run
from support.samples import BIASED, ROOT, STORED
from support.tiny_pack import TINY_PACK


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(TINY_PACK, tmp_path / "pack")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda manifest: manifest.update(format=99), "upgrade"),
        (lambda manifest: manifest.pop("labels"), "labels"),
        (lambda manifest: manifest["experts"]["en"].update(weights="../elsewhere"), "weights"),
        (lambda manifest: manifest["experts"]["en"].update(sha256="0"), "damaged"),
        (lambda manifest: manifest["experts"]["en"]["thresholds"].pop("AC"), "threshold"),
    ],
)
def test_a_bad_pack_is_refused(copy, change, expected):
    manifest = json.loads((copy / "manifest.json").read_bytes())
    change(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    assert expected in refused("detect", "--pack", copy, "--text", BIASED["en"])


@pytest.mark.parametrize(("lang", "precision"), [("zh", "int8"), ("en", "float32")])
def test_calibration_moves_the_score_and_not_the_labels(copy, lang, precision):
    manifest, found = json.loads((copy / "manifest.json").read_bytes()), []
    for calibration in (None, [0.5, -1]):
        manifest["experts"][lang]["calibration"] = calibration
        (copy / "manifest.json").write_text(json.dumps(manifest))
        found += rows(run("classify", "--pack", copy, "--precision", precision, stdin=BIASED[lang]))
    raw, moved = (row["bias"] for row in found)
    assert moved["score"] == pytest.approx(1 / (1 + np.e * (1 / raw["score"] - 1) ** 0.5), abs=0.01)
    assert moved["label_scores"] == raw["label_scores"]


def test_shipped_weights_stay_small():
    files = list(ROOT.glob("data/packs/*/*.safetensors"))
    assert 0 < sum(path.stat().st_size for path in files) < 60e6
    assert len({path.read_bytes() for path in files}) == len(files), "each file is stored once"


@pytest.mark.parametrize("name", ["default", "instruct"])
def test_a_copy_of_a_shipped_pack_finds_all_its_weights(name, tmp_path):
    pack = Pack.open(shutil.copytree(ROOT / "data/packs" / name, tmp_path / "pack"))
    assert all(map(pack.verified, pack.manifest.parts.values()))


def test_a_pack_of_format_1_gives_the_records_that_its_release_gave():
    stored = [json.loads(line) for line in (STORED / "pack-1/records.jsonl").read_bytes().splitlines()]
    records = biasfix.load(TINY_PACK).rewrite([row["text"] for row in stored])
    for record, row in zip(records, stored, strict=True):
        assert (record.bias.biased, record.bias.labels) == (row["bias"]["biased"], row["bias"]["labels"])
        assert record.bias.score == pytest.approx(row["bias"]["score"], abs=0.005)  # int8 rounding differs by CPU
        assert (record.rewrite.status, record.rewrite.text) == (row["rewrite"]["status"], row["rewrite"]["text"])
    assert {row["rewrite"]["status"] for row in stored} == {"rewritten", "unchanged", "failed"}
