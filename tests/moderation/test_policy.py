"""What moderators use: --only-flagged, --check, and policies."""

import json
import subprocess

import pytest

import biasfix
from biasfix.moderation.policy import Policy
from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, CLEAN, ROOT, jsonl, save
from support.tiny_pack import TINY, TINY_PACK

STORED = ROOT / "tests/stored/policy-1.json"


def policy(tmp_path, **fields):
    return save(tmp_path / "policy.json", {"format": 1} | fields)


def test_flagged_and_unjudged_rows_are_written_and_all_are_counted():
    done = run(
        "detect", *TINY, "--only-flagged", "--origin", stdin=f"{CLEAN['en']}\n{BIASED['en']}\nЭто русский текст.\n"
    )
    assert [(row["text"], row["origin"]["row"]) for row in rows(done)] == [(BIASED["en"], 2), ("Это русский текст.", 3)]
    assert "1 biased, 1 clean; not judged: 1 unsupported" in done.stderr
    header = run(
        "detect", *TINY, "--only-flagged", "--format", "csv", "--input-format", "csv", stdin="id,text\n1,666\n"
    ).stdout
    assert header.startswith(b"id,text,bias_status") and header.count(b"\n") == 1


@pytest.mark.parametrize(
    ("command", "stdin", "status"),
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
def test_check_fails_on_a_row_left_biased_or_not_judged(command, stdin, status):
    assert len(run(*command, *TINY, "--check", stdin=stdin, status=status).stdout.splitlines()) == len(
        stdin.splitlines()
    )


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--check"], 141)])
def test_head_ends_a_run_quietly_and_never_passes_a_check(tmp_path, options, status):
    (tmp_path / "many.txt").write_text("1\n" * 100_000)
    piped = ["bash", "-c", 'set -o pipefail; "$@" | head -1', "bash", *COMMAND, "detect", *TINY, tmp_path / "many.txt"]
    done = subprocess.run([*piped, *options], capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n"), done.stderr) == (status, 1, b"")


def test_an_allowed_sentence_passes_in_any_spelling_but_does_not_excuse_its_neighbour(tmp_path):
    pipeline = biasfix.load(TINY_PACK, policy=policy(tmp_path, allowed=[BIASED["en"]]))
    alone, beside = pipeline.detect(["**GIRLS** are  bad at physics", f"{BIASED['en']} {BIASED['zh']}"])
    assert alone.bias.biased is False and "policy" in alone.bias.reason
    assert [beside.text[span.start : span.end] for span in beside.bias.spans] == [BIASED["zh"]]


def test_a_rewrite_that_loses_a_kept_term_is_refused(tmp_path):
    arguments = "rewrite", *TINY, "--text", BIASED["zh"], "--candidates", "--temperatures", "0", "--policy"
    assert rows(run(*arguments, policy(tmp_path, keep=["孩子"])))[0]["rewrite"]["status"] == "rewritten"
    rewrite = rows(run(*arguments, policy(tmp_path, keep=["女人"])))[0]["rewrite"]
    assert rewrite["status"] == "failed" and "terms" in rewrite["candidates"][0]["problems"]


def test_threshold_overrides_a_policys_and_other_experts_are_noticed(tmp_path):
    arguments = "detect", *TINY, "--text", BIASED["en"], "--policy", policy(tmp_path, threshold=1, experts="others")
    assert not rows(done := run(*arguments))[0]["bias"]["biased"] and "other experts" in done.stderr
    assert rows(run(*arguments, "--threshold", "0.5"))[0]["bias"]["biased"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({"format": 2, "new": 1}, "upgrade"), ({"threshold": 7}, "threshold"), ({"alowed": []}, "alowed")],
)
def test_a_bad_policy_is_refused(tmp_path, fields, expected):
    assert expected in refused("detect", *TINY, "--text", "a", "--policy", policy(tmp_path, **fields))


def test_a_policy_of_format_1_opens_with_every_field(tmp_path):
    Policy.open(STORED).save(tmp_path / "again.json")
    stored, again = (json.loads(path.read_bytes()) for path in (STORED, tmp_path / "again.json"))
    assert stored.items() <= again.items()
    assert not rows(run("detect", *TINY, "--text", stored["allowed"][0], "--policy", STORED))[0]["bias"]["biased"]
