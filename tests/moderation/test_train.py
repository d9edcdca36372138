import json
import shutil
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.models import hub
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.train import plan, platt
from biasfix.moderation.train.balance import Balance
from biasfix.moderation.train.examples import (
    hold_out,
    read_examples,
    teaches_rewriting,
    unseen,
    with_rewrites_as_negatives,
)
from biasfix.moderation.train.experts import samples
from biasfix.moderation.train.pairs import pairs_of
from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, jsonl, save, table_of, written

SMALL = ["--encoder", "en=sentence-transformers/all-MiniLM-L6-v2", "--base", "HuggingFaceTB/SmolLM2-135M-Instruct"]
OPTIONS = [*SMALL, "--seed", "3", "--epochs", "3", "--learning-rate", "2e-3", "--part", "en"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.jsonl"
    path.write_text(jsonl([row for row in written("en") if len(row["text"]) < 60][:500]), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    return folder, run("train", data, "-o", folder, *OPTIONS, "--json")


def test_training_learns_and_reports(trained):
    folder, done = trained
    report = json.loads(done.stdout)
    assert report["score"] > 0.75
    assert 0 <= report["languages"]["en"]["disagreement"] < 0.5
    assert "en: expert 6: step" in done.stderr
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".safetensors"]
    found = rows(run("detect", "--pack", folder, stdin="\n".join(BIASED.values())))
    assert [row["bias"]["status"] for row in found] == ["unsupported", "ok"]
    assert "no rewriter" in refused("rewrite", "--pack", folder, "--text", "Hello.")


def test_a_killed_run_resumes_to_the_same_bytes(data, trained, tmp_path):
    for stage in ("shared-layers", "expert-2"):
        with subprocess.Popen(
            [*COMMAND, "train", data, "-o", tmp_path, *OPTIONS], stderr=subprocess.DEVNULL
        ) as process:
            while not list(tmp_path.glob(f"checkpoints/*/{stage}.safetensors")):
                assert process.poll() is None
                time.sleep(0.02)
            process.kill()
    log = run("train", data, "-o", tmp_path, *OPTIONS).stderr
    assert "resuming" in log
    assert "shared layers: step 0 " not in log
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        p.name: p.read_bytes() for p in trained[0].iterdir()
    }


def test_a_finished_part_is_kept_unless_overwritten(data, trained):
    assert "already trained" in run("train", data, "-o", trained[0], *OPTIONS).stderr
    assert "--overwrite" in refused("train", data, "-o", trained[0], *OPTIONS, "--seed", 4)


def test_balance_evens_the_cells_and_keeps_the_other_rows(tmp_path):
    sizes = {("She", True): 9, ("She", False): 5, ("He", True): 3, ("He", False): 7, ("It", True): 4, ("It", False): 4}
    given = [
        {"text": f"{who} was {'late' if biased else 'here'} on day {day}.", "biased": biased, "site": "ab"[who == "It"]}
        for (who, biased), size in sizes.items()
        for day in range(size)
    ]
    dev = save(
        tmp_path / "dev.jsonl", [{"text": text, "biased": "bad" in text} for text in (BIASED["en"], "Hello there.")]
    )
    command = "train", save(tmp_path / "rows.jsonl", given), "--dev", dev, "-o", tmp_path / "pack", *OPTIONS
    assert "kept 12 of the 24 rows of 'men', 'women'" in run(*command, "--balance", "equal-cells").stderr
    assert Pack.open(tmp_path / "pack").manifest.experts["en"].rows == 12 + 8
    run(*command, "--balance", "1.1", "--balance-by", "site", "--overwrite")
    assert Pack.open(tmp_path / "pack").manifest.experts["en"].rows == 8 + 8
    assert "too small" in run(*command, "--balance", "1.4", status=2).stderr
    assert "no predictors" in refused(*command, "--balance", "2.2")


def test_a_rewrite_is_balanced_with_its_rows_group(data, tmp_path):
    given = [row | {"site": "ab"[number % 3 == 0]} for number, row in enumerate(table_of(data))]
    files = [save(tmp_path / "rows.jsonl", given)]
    balance = Balance.of("1.6", "site", files, None, None)
    kept = balance("en", with_rewrites_as_negatives(list(read_examples(files))), 0, print)
    assert 2 * sum(row.biased for row in kept) == pytest.approx(len(kept), abs=2)


def test_training_goes_on_from_another_pack(data, trained, tmp_path):
    """The steps are too small to teach anything, so what the new pack knows came from the old one."""
    options = "--from", trained[0], "--seed", 3, "--epochs", 1, "--learning-rate", 1e-9, "--part"
    report = json.loads(run("train", data, "-o", tmp_path, *options, "en", "--json").stdout)
    assert report["score"] == pytest.approx(json.loads(trained[1].stdout)["score"], abs=0.03)
    old, new = (Pack.open(folder).manifest.experts["en"] for folder in (trained[0], tmp_path))
    assert (new.base, new.continues) == (old.base, old.sha256)
    assert "--overwrite" in refused("train", data, "-o", tmp_path, *SMALL, *options[2:], "en")
    assert "no rewriter part" in refused("train", data, "-o", tmp_path, *options, "rewriter")
    assert "another -o" in refused("train", data, "-o", trained[0], *options, "en")
    assert "other base" in refused(
        "train", data, "-o", tmp_path, *options, "en", "--encoder", "en=FacebookAI/roberta-base"
    )


def test_going_on_from_a_pack_keeps_all_that_it_could_do(tmp_path):
    pair = {"text": "Girls cannot fly kites.", "biased": True, "rewrite": "Anyone can learn to fly kites."}
    run("train", save(tmp_path / "a.json", [pair]), "-o", tmp_path / "pack", "--from", "default", "--part", "rewriter")
    old, new = Pack.open("default"), Pack.open(tmp_path / "pack")
    assert new.manifest.experts == old.manifest.experts
    assert all(new.verified(part) for part in new.manifest.experts.values())
    assert (new.rewriter.languages, new.rewriter.continues) == (["en", "zh"], old.rewriter.sha256)


@pytest.mark.parametrize("template", [None, "{{ raise_exception('no system role') }}", "says nothing"])
def test_a_base_that_cannot_chat_is_refused_before_any_work(data, tmp_path, template):
    base = tmp_path / "base"
    base.mkdir()
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(hub.fetch(Pack.open("default").rewriter.base, name), base)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    (base / "tokenizer_config.json").write_text(json.dumps(settings))
    done = run("train", data, "-o", tmp_path / "pack", *SMALL[:2], "--base", base, status=2)
    assert "chat template" in done.stderr
    assert not (tmp_path / "pack").exists()


def test_rows_without_labels_get_a_warning(data, tmp_path):
    said, examples = [], [replace(row, labels=()) for row in read_examples([data])]
    plan.plan(examples, tmp_path, plan.Options(["en"]), print, said.append)
    assert any("no row has `labels`" in line for line in said)


def test_a_language_can_be_added_while_going_on_from_a_pack(data, tmp_path):
    examples = [replace(row, lang=lang) for row in read_examples([data]) for lang in ("en", "fr")]
    options = plan.Options(["en", "fr"], {"fr": "sentence-transformers/all-MiniLM-L6-v2"}, start=Pack.open("default"))
    assert [bool(job.start) for job in plan.plan(examples, tmp_path, options, print, print)] == [True, False]


def test_a_rewriter_is_added_to_a_pack_and_learns_its_rows(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "pack")
    pair = {
        "text": "Girls cannot fly kites.",
        "biased": True,
        "labels": ["DI"],
        "rewrite": "Anyone can learn to fly kites.",
    }
    (tmp_path / "rows.jsonl").write_text(jsonl([pair]))
    options = "--part", "rewriter", "--epochs", 15, "--learning-rate", 2e-3
    run("train", tmp_path / "rows.jsonl", "-o", folder, *SMALL, *options)
    pack = Pack.open(folder)
    assert pack.manifest.experts == Pack.open(trained[0]).manifest.experts
    for precision in ("int8", "float32"):
        (draft,) = LocalEngine(pack, precision, 1).draft([Request(pair["text"], ("DI",), 0, 0)])
        assert (draft.text, draft.finished) == (pair["rewrite"], True)


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        ({"text": "Hello there."}, "line 2: `biased`"),
        ({"text": "Hello there.", "biased": "", "bias_labels": ""}, "line 2: `biased`"),
        ({"text": "", "biased": True}, "line 2: no text"),
        ({"text": "Hello there.", "biased": True, "labels": ["XY"]}, "line 2: unknown label"),
        ({"text": "Hello there.", "biased": True, "grade": 0}, "line 2: `grade`"),
        ({"text": "Hello there.", "biased": False}, "one class"),
    ],
)
def test_bad_rows_are_refused_before_any_work(tmp_path, bad, expected):
    (tmp_path / "rows.jsonl").write_text(jsonl([{"text": "Good day to you.", "biased": False}, bad]))
    assert expected in refused("train", tmp_path / "rows.jsonl", "-o", tmp_path / "pack")
    assert not (tmp_path / "pack").exists()


def test_rows_from_a_table(tmp_path):
    (tmp_path / "a.csv").write_text('text,biased,labels\nMen never cry.,TRUE,"ANB, di"\nIt rains.,0,\n')
    assert [(row.biased, row.labels) for row in read_examples([tmp_path / "a.csv"])] == [
        (True, ("DI", "ANB")),
        (False, ()),
    ]


def test_rows_as_pandas_saves_them(tmp_path):
    gaps = dict.fromkeys(("group", "rewrite", "labels", "lang"), float("nan"))
    path = save(tmp_path / "a.jsonl", [{"text": "Men never cry.", "biased": 1.0, "grade": 3.0} | gaps])
    (row,) = read_examples([path])
    assert (row.target, row.rewrite, row.labels, row.lang, row.group) == (0.9, None, (), "en", "men never cry.")


@pytest.mark.parametrize(
    ("name", "labels", "biased"),
    [("a", [0, 1, 0], True), ("a", [0, 0, 0], False), ("non-biased", [], False), ("biased", [0, 0, 0], True)],
)
def test_a_verdict_is_implied_by_the_files_name_or_else_by_labels(tmp_path, name, labels, biased):
    (row,) = read_examples([save(tmp_path / f"{name}.json", [{"text": "It rains.", "bias_labels": labels}])])
    assert row.biased is biased


def test_the_shared_tasks_files(public_data):
    examples = list(read_examples([public_data / f"corgi-pm/valid/{name}.json" for name in ("biased", "non-biased")]))
    assert [example.biased for example in examples] == [True] * 516 + [False] * 516
    kept = [example for example in examples if teaches_rewriting(example)]
    assert len(kept) > 200
    assert not any("。评:" in example.rewrite for example in kept)


def test_a_group_or_a_text_stays_on_one_side(data):
    examples = list(read_examples([data]))
    kept, held = hold_out(examples + [replace(row, text=row.text.upper(), group=row.text) for row in examples], 0)
    assert held
    assert not {row.group for row in kept} & {row.group for row in held}
    assert not {row.text.lower() for row in kept} & {row.text.lower() for row in held}


@pytest.mark.parametrize("post", ["{}", "No way. {}", "{} 真的。", "Look.\n{}\nSo there."])
def test_a_row_that_holds_a_held_out_sentence_is_not_trained_on(data, post):
    row = next(read_examples([data]))
    inside, apart = (replace(row, text=post.format(text), group="a") for text in (BIASED["en"], "It rains."))
    alone = replace(row, text=BIASED["en"], group="b")
    assert unseen([inside, apart], [alone]) == [apart]
    assert unseen([alone], [inside]) == []


@given(st.integers(20, 200), st.integers(20, 200), st.integers())
def test_five_experts_see_balanced_samples_and_the_sixth_everything(biased, clean, seed):
    *five, sixth = samples([True] * biased + [False] * clean, seed)
    assert sixth == list(range(biased + clean))
    assert len({tuple(sample) for sample in five}) == 5
    for sample in five:
        assert 2 * sum(row < biased for row in sample) == len(sample)
        assert clean < 1.25 * biased or set(range(biased)) <= set(sample)


@pytest.mark.parametrize(("scale", "shift"), [(0.5, 0), (1, -1), (2, 0.5)])
def test_calibration_undoes_a_known_distortion_whatever_the_share_of_biased_rows(scale, shift):
    truth = np.arange(20_000) % 5 == 0
    logits = np.random.default_rng(0).normal(2.0 * truth - 1, 2**0.5)  # each is its own log-likelihood ratio
    scores = 1 / (1 + np.exp(-(logits - shift) / scale))
    assert platt.fit(truth, scores) == pytest.approx((scale, shift), abs=0.1)
    assert platt.fit(truth, 1 - scores) is platt.fit(truth[:100], scores[:100]) is None


def test_pairs_are_the_changed_sentences_that_would_pass_the_checks(tmp_path):
    text = "It rained. Girls cannot fly 2 kites."
    rewrites = [
        "It rained. Anyone can fly 2 kites.",
        "It rained. Anyone can fly 3 kites.",
        "It rained; girls cannot fly 2 kites",
    ]
    path = save(tmp_path / "a.json", [{"text": text, "biased": True, "rewrite": rewrite} for rewrite in rewrites])
    facts = Facts(hub.tokenizer(Pack.open("default").manifest.rewriter.base))
    pairs = [(pair.text, pair.rewrite) for example in read_examples([path]) for pair in pairs_of(example, facts)]
    assert pairs == [("Girls cannot fly 2 kites.", "Anyone can fly 2 kites.")]
