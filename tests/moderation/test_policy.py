"""What moderators use: --only-flagged, --check, and policies."""

import json
import random
import subprocess

import pytest

import biasfix
from biasfix.moderation.calibrate import Reviewed, threshold_for
from biasfix.moderation.policy import Policy
from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, CLEAN, ROOT, jsonl, save, written

STORED = ROOT / "tests/stored/policy-1.json"


def policy(tmp_path, **fields):
    return save(tmp_path / "policy.json", {"format": 1} | fields)


def test_only_flagged_rows_are_written_and_all_are_counted():
    done = run("detect", "--only-flagged", "--origin", stdin=f"{CLEAN['en']}\n{BIASED['en']}\nЭто русский текст.\n")
    assert [(row["text"], row["origin"]["row"]) for row in rows(done)] == [(BIASED["en"], 2)]
    assert "1 biased, 1 clean; not judged: 1 unsupported" in done.stderr
    header = run(
        "detect", "--only-flagged", "--format", "csv", "--input-format", "csv", stdin="id,text\n1,666\n"
    ).stdout
    assert header.startswith(b"id,text,bias_status") and header.count(b"\n") == 1


@pytest.mark.parametrize(
    ("command", "given", "status"),
    [
        (["detect"], f"{CLEAN['en']}\n\n666\n", 0),
        (["detect"], BIASED["en"], 1),
        (["detect", "--threshold", "1"], BIASED["en"], 0),
        (["detect"], "Это русский текст.", 1),
        (["detect"], jsonl([{"text": "666"}, {"body": BIASED["en"]}]), 1),
        (["detect"], jsonl([{"text": ["a"]}, {"text": BIASED["en"]}]), 3),
        (["detect"], jsonl([{"text": "666"}, {"text": None}]), 0),
        (["detect", "--input-format", "csv", "--format", "csv"], f"id,who,text\n1,{BIASED['en']}\n2,a,666", 1),
        (["rewrite"], BIASED["zh"], 0),
        (["rewrite"], f"~~~好开心\n{BIASED['zh']}", 0),
        (["rewrite"], f"```\n{BIASED['zh']}\n```", 1),
    ],
)
def test_check_fails_on_a_row_left_biased_or_not_judged(command, given, status):
    assert len(run(*command, "--check", stdin=given, status=status).stdout.splitlines()) == len(given.splitlines())


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--check"], 141)])
def test_head_ends_a_run_quietly_and_never_passes_a_check(tmp_path, options, status):
    (tmp_path / "many.txt").write_text("1\n" * 100_000)
    piped = ["bash", "-c", 'set -o pipefail; "$@" | head -1', "bash", *COMMAND, "detect", tmp_path / "many.txt"]
    done = subprocess.run([*piped, *options], capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n"), done.stderr) == (status, 1, b"")


def test_calibrate_keeps_the_budget_and_its_policy_is_obeyed(tmp_path):
    reviewed = [{"text": row["text"], "Verdict": "yes" if row["biased"] else "no"} for row in written("en")[:200]]
    reviewed += [{"text": BIASED["zh"], "Verdict": "no"}, {"text": CLEAN["zh"], "Verdict": ""}]
    given, out = save(tmp_path / "reviewed.jsonl", reviewed), tmp_path / "policy.json"
    options = given, "--label", "verdict", "--max-false-alarms", "10%", "-o", out
    figures = json.loads(run("calibrate", *options, "--keep", "Acme", "--json").stdout)
    assert figures["score"] == Policy.open(out).threshold and BIASED["zh"] in Policy.open(out).allowed

    def flagged(*how):
        found = rows(run("detect", given, *how))
        return [sum(row["bias"]["biased"] for row in found if row["Verdict"] == word) for word in ("no", "yes")]

    alarms, caught = flagged("--threshold", figures["threshold"])
    assert (alarms, caught) == (figures["false_alarms"]["flagged"], figures["caught"]["flagged"])
    assert 0 < alarms <= 0.1 * figures["false_alarms"]["rows"] and caught > 0
    assert flagged("--policy", out) == [0, caught]
    assert "False alarms" in run("calibrate", *options, "--keep", "Beta").stdout.decode()
    assert Policy.open(out).keep == ["Acme", "Beta"]


@pytest.mark.parametrize("budget", [0.02, 0.1, 0.3])
def test_the_budget_holds_on_new_rows(budget):
    """Clean scores are uniform here, so a threshold's true rate of false alarms is what lies above it."""
    chance = random.Random(0)
    samples = [[Reviewed(False, {"": round(chance.random(), 4)}) for _ in range(99)] for _ in range(500)]
    rate = sum(1 - threshold_for(sample, budget, 0.5) for sample in samples) / len(samples)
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
    assert expected in refused("calibrate", "-o", tmp_path / "policy.json", *options, stdin=jsonl(records))
    assert not list(tmp_path.iterdir())


def test_an_allowed_sentence_passes_in_any_spelling_but_shields_no_other(tmp_path):
    pipeline = biasfix.load(policy=policy(tmp_path, allowed=[BIASED["en"]]))
    alone, beside = pipeline.detect(["**GIRLS** are  bad at physics", f"{BIASED['en']} {BIASED['zh']}"])
    assert alone.bias.biased is False and "policy" in alone.bias.reason
    assert [beside.text[span.start : span.end] for span in beside.bias.spans] == [BIASED["zh"]]


def test_a_rewrite_that_loses_a_kept_term_is_refused(tmp_path):
    arguments = "rewrite", "--text", BIASED["zh"], "--candidates", "--temperatures", "0", "--policy"
    assert rows(run(*arguments, policy(tmp_path, keep=["孩子"])))[0]["rewrite"]["status"] == "rewritten"
    found = rows(run(*arguments, policy(tmp_path, keep=["女人"])))[0]["rewrite"]
    assert found["status"] == "failed" and "terms" in found["candidates"][0]["problems"]


def test_threshold_overrides_a_policys_and_other_experts_are_noticed(tmp_path):
    arguments = "detect", "--text", BIASED["en"], "--policy", policy(tmp_path, threshold=1, experts="others")
    assert not rows(done := run(*arguments))[0]["bias"]["biased"] and "other experts" in done.stderr
    assert rows(run(*arguments, "--threshold", "0.5"))[0]["bias"]["biased"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({"format": 2, "new": 1}, "upgrade"), ({"threshold": 7}, "threshold"), ({"alowed": []}, "alowed")],
)
def test_a_bad_policy_is_refused(tmp_path, fields, expected):
    assert expected in refused("detect", "--text", "a", "--policy", policy(tmp_path, **fields))


def test_a_policy_of_format_1_opens_whole(tmp_path):
    Policy.open(STORED).save(tmp_path / "again.json")
    stored, again = (json.loads(path.read_bytes()) for path in (STORED, tmp_path / "again.json"))
    assert stored.items() <= again.items()
    assert not rows(run("detect", "--text", stored["allowed"][0], "--policy", STORED))[0]["bias"]["biased"]


def test_a_corrected_review_takes_back_an_allowance(tmp_path):
    out = policy(tmp_path, allowed=[BIASED["en"], BIASED["zh"]])
    given = save(tmp_path / "a.jsonl", [{"text": BIASED["en"], "biased": "是"}, {"text": CLEAN["en"], "biased": "N"}])
    assert "no longer allowed" in run("calibrate", given, "-o", out).stderr
    assert Policy.open(out).allowed == [BIASED["zh"]]
