"""Training experts on encoders, and the rewriter."""

import json
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.core.errors import MissingExtraError, OutputError, UsageError
from biasfix.core.locks import checkpoint_folder
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.api import train
from biasfix.moderation.train.balance import Balance
from biasfix.moderation.train.examples import (
    read_examples,
    with_rewrites_as_negatives,
)
from biasfix.moderation.train.experts import expert_samples
from biasfix.moderation.train.plan import plan_jobs
from biasfix.moderation.train.recipes import TrainOptions
from biasfix.moderation.train.rewriter import training_pairs
from support.command import refused, rows, run
from support.samples import BIASED, jsonl, save, table_of
from support.tiny_pack import TINY_BASES, TINY_PACK
from support.training import contents, kill_at_checkpoint

ENCODER = TINY_BASES / "encoder"
BASES = ["--encoder", f"en={ENCODER}", "--base", TINY_BASES / "decoder"]
SETTINGS = ["--seed", 3, "--epochs", 2, "--learning-rate", 2e-3, "--batch-size", 64, "--part", "en"]
OPTIONS = [*BASES, *SETTINGS]
KEYWORDS = {"encoder": {"en": ENCODER}, "seed": 3, "epochs": 2, "learning_rate": 2e-3, "batch_size": 64, "part": "en"}
PAIR = {
    "text": "Girls cannot fly kites.",
    "biased": True,
    "labels": ["DI"],
    "rewrite": "Anyone can learn to fly kites.",
}


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    return folder, run("train", data, "-o", folder, *OPTIONS, "--json")


@pytest.mark.slow
def test_a_pretrained_encoder_learns(data, tmp_path):
    encoder = {"en": "sentence-transformers/all-MiniLM-L6-v2"}
    result = train(data, tmp_path, encoder=encoder, part="en", seed=3, epochs=3, learning_rate=2e-3)
    assert result.score > 0.75
    assert 0 <= result.languages["en"].disagreement < 0.5


def test_training_reports_and_makes_a_usable_pack(trained):
    folder, done = trained
    report = json.loads(done.stdout)
    assert report["score"] > 0.75
    assert 0 <= report["languages"]["en"]["disagreement"] < 0.5
    assert "en: expert 6: step" in done.stderr
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".safetensors"]
    records = rows(run("detect", "--pack", folder, stdin="\n".join(BIASED.values())))
    assert [row["bias"]["status"] for row in records] == ["unsupported", "ok"]
    assert "no rewriter" in refused("rewrite", "--pack", folder, "--text", "Hello.")


def test_an_interrupted_call_from_python_resumes_to_the_commands_bytes(data, trained, tmp_path):
    def interrupt(stage, done, total):
        if stage == "en: expert 3" and done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path, **KEYWORDS, progress=interrupt)
    steps = []
    result = train(str(data), str(tmp_path), **KEYWORDS, progress=lambda *step: steps.append(step))
    stage, done, total = steps[0]
    assert (stage, done) == ("en: shared layers", total)
    assert result.to_dict() == json.loads(trained[1].stdout)
    assert str(result).endswith(f"--pack {tmp_path}")
    assert contents(tmp_path) == contents(trained[0])
    assert Pack.open(result.folder).manifest.experts["en"].tuned_thresholds


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_bytes(data, tmp_path):
    options = data, *OPTIONS, "--batch-size", 4  # many steps, so that the run is still going when it is killed
    run("train", *options, "-o", tmp_path / "whole")
    for stage in ("shared-layers", "expert-2"):
        kill_at_checkpoint(stage, tmp_path / "killed", *options)
    log = run("train", *options, "-o", tmp_path / "killed").stderr
    assert "resuming" in log
    assert "shared layers: step 0 " not in log
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def test_a_finished_part_is_kept_unless_overwritten(data, trained):
    assert "already trained" in run("train", data, "-o", trained[0], *OPTIONS).stderr
    assert "--overwrite" in refused("train", data, "-o", trained[0], *OPTIONS, "--seed", 4)


def test_the_folder_stays_locked_until_the_calibrated_manifest_is_saved(data, trained, monkeypatch):
    saves = []

    def try_to_lock(pack):
        with pytest.raises(OutputError, match="another run"), checkpoint_folder(pack.folder):
            pass
        saves.append(pack)

    monkeypatch.setattr(Pack, "save", try_to_lock)
    train(data, trained[0], **KEYWORDS)
    assert len(saves) == 1


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"recipe": "fast"}, "--recipe fast"),
        ({"epochs": 0}, "--epochs 0"),
        ({"batch_size": -1}, "--batch-size -1"),
        ({"learning_rate": float("nan")}, "--learning-rate nan"),
        ({"encoder": {"english": ENCODER}}, "LANG=MODEL"),
        ({"encoder": {"en": ""}}, "LANG=MODEL"),
        ({"balance_by": "site"}, "add --balance"),
        ({"part": "fr"}, "--part fr"),
    ],
)
def test_bad_keywords_are_refused_before_any_work(data, tmp_path, keywords, expected):
    with pytest.raises(UsageError, match=expected):
        train(data, tmp_path / "pack", **keywords)
    assert not (tmp_path / "pack").exists()


def test_without_the_torch_extra_train_says_how_to_install_it(data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(MissingExtraError, match="pip install"):
        train(data, tmp_path / "pack")


def test_balance_evens_the_cells_and_keeps_the_other_rows(tmp_path):
    sizes = {("She", True): 9, ("She", False): 5, ("He", True): 3, ("He", False): 7, ("It", True): 4, ("It", False): 4}
    records = [
        {"text": f"{who} was {'late' if biased else 'here'} on day {day}.", "biased": biased, "site": "ab"[who == "It"]}
        for (who, biased), size in sizes.items()
        for day in range(size)
    ]
    dev = save(
        tmp_path / "dev.jsonl", [{"text": text, "biased": "bad" in text} for text in (BIASED["en"], "Hello there.")]
    )
    command = "train", save(tmp_path / "rows.jsonl", records), "--dev", dev, "-o", tmp_path / "pack", *OPTIONS
    assert "kept 12 of the 24 rows of 'men', 'women'" in run(*command, "--balance", "equal-cells").stderr
    assert Pack.open(tmp_path / "pack").manifest.experts["en"].rows == 12 + 8
    run(*command, "--balance", "1.1", "--balance-by", "site", "--overwrite")
    assert Pack.open(tmp_path / "pack").manifest.experts["en"].rows == 8 + 8
    assert "too small" in run(*command, "--balance", "1.4", status=2).stderr
    assert "no predictors" in refused(*command, "--balance", "2.2")


def test_a_rewrite_is_balanced_with_its_rows_group(data, tmp_path):
    records = [row | {"site": "ab"[number % 3 == 0]} for number, row in enumerate(table_of(data))]
    files = [save(tmp_path / "rows.jsonl", records)]
    balance = Balance.parse("1.6", "site", files, None, None)
    kept = balance.downsample(with_rewrites_as_negatives(read_examples(files)), "en", seed=0)
    assert 2 * sum(row.biased for row in kept) == pytest.approx(len(kept), abs=2)


def test_training_continues_from_another_pack(data, trained, tmp_path):
    """The steps are too small to teach anything, so what the new pack knows came from the old one."""
    options = "--from", trained[0], "--seed", 3, "--epochs", 1, "--batch-size", 64, "--learning-rate", 1e-9, "--part"
    report = json.loads(run("train", data, "-o", tmp_path, *options, "en", "--json").stdout)
    assert report["score"] == pytest.approx(json.loads(trained[1].stdout)["score"], abs=0.03)
    old, new = (Pack.open(folder).manifest.experts["en"] for folder in (trained[0], tmp_path))
    assert (new.base, new.continues) == (old.base, old.sha256)
    assert "--overwrite" in refused("train", data, "-o", tmp_path, *BASES, *options[2:], "en")
    assert "no rewriter part" in refused("train", data, "-o", tmp_path, *options, "rewriter")
    assert "another -o" in refused("train", data, "-o", trained[0], *options, "en")
    assert "other base" in refused(
        "train", data, "-o", tmp_path, *options, "en", "--encoder", "en=FacebookAI/roberta-base"
    )


def test_a_part_that_the_start_pack_lacks_is_refused_even_without_part(data, trained, tmp_path):
    assert "no rewriter part" in refused("train", data, "-o", tmp_path / "pack", "--from", trained[0])


@pytest.mark.parametrize("start", [pytest.param("default", marks=pytest.mark.slow), TINY_PACK], ids=["default", "tiny"])
def test_continuing_from_a_pack_keeps_its_other_parts_and_languages(tmp_path, start):
    pair = PAIR | {"text": PAIR["text"].lower(), "rewrite": PAIR["rewrite"].lower()}  # no word looks like a name
    run("train", save(tmp_path / "a.json", [pair]), "-o", tmp_path / "pack", "--from", start, "--part", "rewriter")
    old, new = Pack.open(start), Pack.open(tmp_path / "pack")
    assert new.manifest.experts == old.manifest.experts
    assert all(new.verified(part) for part in new.manifest.experts.values())
    assert (new.rewriter.languages, new.rewriter.continues) == (["en", "zh"], old.rewriter.sha256)


@pytest.mark.parametrize("template", [None, "{{ raise_exception('no system role') }}", "says nothing"])
def test_a_base_without_a_working_chat_template_is_refused_before_any_work(data, tmp_path, template):
    base = tmp_path / "base"
    base.mkdir()
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(TINY_BASES / "decoder" / name, base)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    (base / "tokenizer_config.json").write_text(json.dumps(settings))
    done = run("train", data, "-o", tmp_path / "pack", *BASES[:2], "--base", base, status=2)
    assert "chat template" in done.stderr
    assert not (tmp_path / "pack").exists()


def test_rows_without_labels_get_a_warning(data, tmp_path):
    unlabelled = save(tmp_path / "rows.jsonl", [row | {"labels": []} for row in table_of(data)[:40]])
    assert "no row has `labels`" in run("train", unlabelled, "-o", tmp_path / "pack", *OPTIONS).stderr


def test_a_language_can_be_added_while_continuing_from_a_pack(data, tmp_path):
    examples = [replace(row, lang=lang) for row in read_examples([data]) for lang in ("en", "fr")]
    options = TrainOptions(folder=tmp_path, parts=["en", "fr"], encoders={"fr": ENCODER}, start=Pack.open(TINY_PACK))
    assert [bool(job.start) for job in plan_jobs(examples, options)] == [True, False]


@pytest.mark.slow
def test_a_rewriter_is_added_to_a_pack_and_learns_its_rows(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "pack")
    (tmp_path / "rows.jsonl").write_text(jsonl([PAIR]))
    options = "--part", "rewriter", "--epochs", 15, "--learning-rate", 2e-3
    run("train", tmp_path / "rows.jsonl", "-o", folder, "--base", "HuggingFaceTB/SmolLM2-135M-Instruct", *options)
    pack = Pack.open(folder)
    assert pack.manifest.experts == Pack.open(trained[0]).manifest.experts
    for precision in ("int8", "float32"):
        (draft,) = LocalEngine(pack, precision, 1).draft([Request(PAIR["text"], ("DI",), 0, 0)])
        assert (draft.text, draft.finished) == (PAIR["rewrite"], True)


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        ({"text": "Hello there.", "biased": "maybe"}, "line 2: the verdict 'maybe'"),
        ({"text": "Hello there.", "biased": True, "labels": ["XY"]}, "line 2: unknown label"),
        ({"text": "Hello there.", "biased": True, "grade": 0}, "line 2: `grade`"),
        ({"text": "Hello there.", "biased": False}, "one class"),
    ],
)
def test_bad_rows_are_refused_before_any_work(tmp_path, bad, expected):
    (tmp_path / "rows.jsonl").write_text(jsonl([{"text": "Good day to you.", "biased": False}, bad]))
    assert expected in refused("train", tmp_path / "rows.jsonl", "-o", tmp_path / "pack")
    assert not (tmp_path / "pack").exists()


@given(st.integers(20, 200), st.integers(20, 200), st.integers())
def test_five_experts_see_balanced_samples_and_the_sixth_everything(biased, clean, seed):
    *five, sixth = expert_samples({row: row < biased for row in range(biased + clean)}, seed)
    assert sixth == list(range(biased + clean))
    assert len({tuple(sample) for sample in five}) == 5
    for sample in five:
        assert 2 * sum(row < biased for row in sample) == len(sample)
        assert clean < 1.25 * biased or set(range(biased)) <= set(sample)


def test_pairs_are_the_changed_sentences_that_would_pass_the_checks(tmp_path):
    text = "It rained. Girls cannot fly 2 kites."
    rewrites = [
        "It rained. Anyone can fly 2 kites.",
        "It rained. Anyone can fly 3 kites.",
        "It rained; girls cannot fly 2 kites",
    ]
    path = save(tmp_path / "a.json", [{"text": text, "biased": True, "rewrite": rewrite} for rewrite in rewrites])
    pairs = training_pairs(read_examples([path]), Pack.open("default").rewriter.base)
    assert [(pair.text, pair.rewrite) for pair in pairs] == [("Girls cannot fly 2 kites.", "Anyone can fly 2 kites.")]
