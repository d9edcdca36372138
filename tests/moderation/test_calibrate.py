import json
import random

import pytest

from biasfix.core.errors import StoredFileError, UsageError
from biasfix.moderation.calibrate import ReviewedRow, calibrate, fit_threshold
from biasfix.moderation.policy import Policy
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN, jsonl, save, written
from support.tiny_pack import TINY, TINY_PACK


def test_calibrate_keeps_the_budget_and_its_policy_is_obeyed(tmp_path):
    reviewed = [{"text": row["text"], "Verdict": "yes" if row["biased"] else "no"} for row in written("en")[:200]]
    reviewed += [{"text": BIASED["zh"], "Verdict": "no"}, {"text": CLEAN["zh"], "Verdict": ""}]
    path = save(tmp_path / "reviewed.jsonl", reviewed)
    out = tmp_path / "policy.json"
    options = path, "--label", "verdict", "--max-false-alarms", "10%", "-o", out
    result = json.loads(run("calibrate", *TINY, *options, "--keep", "Acme", "--json").stdout)
    assert result["score"] == Policy.open(out).threshold and BIASED["zh"] in Policy.open(out).allowed

    def flagged(*flags):
        records = rows(run("detect", *TINY, path, *flags))
        return [sum(row["bias"]["biased"] for row in records if row["Verdict"] == word) for word in ("no", "yes")]

    alarms, caught = flagged("--threshold", result["threshold"])
    assert (alarms, caught) == (result["false_alarms"]["flagged"], result["caught"]["flagged"])
    assert 0 < alarms <= 0.1 * result["false_alarms"]["rows"] and caught > 0
    assert flagged("--policy", out) == [0, caught]
    assert "False alarms" in run("calibrate", *TINY, *options, "--keep", "Beta").stdout.decode()
    assert Policy.open(out).keep == ["Acme", "Beta"]


@pytest.mark.parametrize("budget", [0.02, 0.1, 0.3])
def test_the_budget_holds_on_new_rows(budget):
    """Clean scores are uniform here, so a threshold's true rate of false alarms is what lies above it."""
    rng = random.Random(0)
    samples = [[ReviewedRow(False, {"": round(rng.random(), 4)}) for _ in range(99)] for _ in range(500)]
    rate = sum(1 - fit_threshold(sample, budget, 0.5) for sample in samples) / len(samples)
    assert budget == pytest.approx(rate, abs=0.005)


@pytest.mark.parametrize(
    ("records", "options", "expected"),
    [
        ([{"text": "Hello.", "ok": "no"}], [], "--label"),
        ([{"text": "Hello.", "biased": "maybe"}], [], "line 1"),
        ([{"text": BIASED["en"], "biased": True}], [], "clean"),
        ([{"text": "Hello.", "biased": False}], ["--max-false-alarms", "5"], "5%"),
    ],
)
def test_calibrate_refuses_bad_input(tmp_path, records, options, expected):
    assert expected in refused("calibrate", *TINY, "-o", tmp_path / "policy.json", *options, stdin=jsonl(records))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("keeps_verdicts", [True, False])
def test_a_queue_of_flagged_rows_is_refused(tmp_path, keeps_verdicts):
    texts = jsonl([{"text": row["text"]} for row in written("en")[:100]])
    options = ["--threshold", "0.2"] if keeps_verdicts else []
    queue = rows(run("detect", *TINY, "--only-flagged", *options, stdin=texts))
    reviewed = [(row if keeps_verdicts else {"text": row["text"]}) | {"biased": n % 2} for n, row in enumerate(queue)]
    assert "--only-flagged" in refused("calibrate", *TINY, "-o", tmp_path / "policy.json", stdin=jsonl(reviewed))
    assert not list(tmp_path.iterdir())


def test_an_allowed_sentence_has_no_formula_guard(tmp_path):
    path = tmp_path / "a.csv"
    reviewed = [{"text": text, "biased": "no"} for text in ("@bo thanks guys.", CLEAN["en"])]
    run("detect", *TINY, "-o", path, stdin=jsonl(reviewed))
    assert "'@bo" in path.read_text("utf-8")
    out = save(tmp_path / "policy.json", {"format": 1, "terms": {"guys": "everyone"}})
    assert calibrate(path, out, pack=TINY_PACK).policy.allowed == ["@bo thanks guys."]


def test_an_allowed_sentence_that_is_now_reviewed_as_biased_is_removed(tmp_path):
    out = save(tmp_path / "policy.json", {"format": 1, "allowed": [BIASED["en"], BIASED["zh"]]})
    path = save(tmp_path / "a.jsonl", [{"text": BIASED["en"], "biased": "是"}, {"text": CLEAN["en"], "biased": "N"}])
    assert "no longer allowed" in run("calibrate", *TINY, path, "-o", out).stderr
    assert Policy.open(out).allowed == [BIASED["zh"]]


def test_calibrate_from_python(tmp_path):
    path = save(tmp_path / "reviewed.jsonl", written("en")[:100])
    result = calibrate(path, tmp_path / "policy.json", max_false_alarms=0.1, keep="Acme", pack=TINY_PACK)
    done = run("calibrate", *TINY, path, "-o", tmp_path / "same.json", "--max-false-alarms", "10%", "--keep", "Acme")
    assert (tmp_path / "policy.json").read_bytes() == (tmp_path / "same.json").read_bytes()
    assert f"{result}\n" == done.stdout.decode()
    assert (result.policy.keep, result.false_alarms.rows + result.caught.rows) == (["Acme"], 100)
    with pytest.raises(UsageError, match="under 1"):
        calibrate(path, tmp_path / "policy.json", max_false_alarms=5)
    with pytest.raises(StoredFileError, match="another -o"):
        calibrate(path, save(tmp_path / "other.json", [1]))


@pytest.mark.parametrize(("name", "first"), [("a.csv", "title"), ("a.jsonl", "text")])
def test_of_several_fields_the_one_that_decided_is_scored(tmp_path, name, first):
    bodies = {BIASED["en"]: "yes", CLEAN["en"]: "no"}
    reviewed = jsonl({first: CLEAN["zh"], "body": body, "biased": verdict} for body, verdict in bodies.items())
    run("detect", *TINY, "--field", first, "--field", "body", "-o", tmp_path / name, stdin=reviewed)
    assert calibrate(tmp_path / name, tmp_path / "policy.json", pack=TINY_PACK).caught.flagged == 1
    assert calibrate(tmp_path / name, tmp_path / "first.json", pack=TINY_PACK, field=first).caught.flagged == 0
