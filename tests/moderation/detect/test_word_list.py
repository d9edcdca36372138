"""The word list beside the experts: records, policies, rewrites, tables and the terminal."""

import json

import pytest

import biasfix
from biasfix.core.records import Span, Term
from biasfix.core.seeds import digest
from biasfix.moderation.calibrate import ReviewedRow, fit_threshold
from biasfix.moderation.detect.reasons import explain
from biasfix.moderation.jobs.api import detect_files
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.policy import Policy
from support.command import refused, rows, run
from support.engines import ScriptedEngine
from support.samples import BIASED, CLEAN, jsonl, save, table_of
from support.tiny_pack import TINY, TINY_PACK

ADVERT = "We are looking for a spaceman to start in May."
FIXED = "We are looking for an astronaut to start in May."
LIST_ALONE = "--threshold", "1"


def rewrite(text, flags=(), answer="", **policy):
    engine = ScriptedEngine(flags, answer)
    (record,) = biasfix.Pipeline(Pack.open(TINY_PACK), engine, None, Policy(**policy)).rewrite(text, temperatures=[0])
    return record, engine.asked


@pytest.mark.parametrize(("flags", "score", "votes"), [([], 0.1, 0), (["spaceman"], 0.9, 6)])
def test_a_title_is_one_span_with_the_experts_own_figures_and_needs_no_rewriter(flags, score, votes):
    record, asked = rewrite(f"Hello there. {ADVERT}", flags)
    (span,) = record.bias.spans
    assert (span.source, span.labels, span.target, span.score, span.votes) == ("terms", ["AC"], "men", score, votes)
    assert [record.text[words.start : words.end] for words in span.words] == ["spaceman"]
    assert (record.bias.biased, record.bias.labels, record.bias.score) == (True, ["AC"], score)
    assert (record.rewrite.status, record.rewrite.text, asked) == ("rewritten", f"Hello there. {FIXED}", [])


@pytest.mark.parametrize(
    ("answer", "status", "expected"),
    [
        ("We are hiring a capable astronaut.", "rewritten", "We are hiring a capable <b>astronaut</b>."),
        ("We are hiring a capable pilot.", "partial", "We are hiring a manly <b>astronaut</b>."),
        ("We are hiring a capable spaceman.", "partial", "We are hiring a manly <b>astronaut</b>."),
    ],
)
def test_the_rewriter_gets_the_edited_sentence_and_must_keep_the_title(answer, status, expected):
    record, asked = rewrite("We are hiring a manly <b>spaceman</b>.", ["manly"], answer)
    assert [(span.source, span.terms) for span in record.bias.spans] == [("experts", [Term("spaceman", "astronaut")])]
    assert asked == ["We are hiring a manly astronaut."]
    assert (record.rewrite.status, record.rewrite.text) == (status, expected)


def test_a_draft_may_make_the_neutral_title_singular():
    record, _ = rewrite("We know women can't be firemen.", ["women"], "We know anyone can be a firefighter.")
    assert record.rewrite.text == "We know anyone can be a firefighter."


def test_a_title_of_unclear_use_counts_only_if_the_experts_flag_it_and_no_title_becomes_another_job():
    text = "The city pays garbagemen by the week."
    assert not rewrite(text)[0].bias.biased
    assert rewrite(text, ["garbagemen"])[0].rewrite.text == "The city pays garbage collectors by the week."
    record, asked = rewrite("The foreman is too manly to cry.", ["manly"], "The driver is too proud to cry.")
    assert asked and record.rewrite.status == "failed"


@pytest.mark.parametrize(
    ("text", "policy", "reason"),
    [
        ("We are hiring a bagman.", {}, 'no neutral form that fits "bagman"'),
        ("See a lady doctor.", {"terms": {"lady doctor": None}}, '"lady doctor"'),
        ("See a lady doctor.", {"terms": {"lady doctor": "<b>doctor</b>"}}, "markup"),
        (ADVERT, {"keep": ["spaceman"]}, "keeps"),
    ],
)
@pytest.mark.parametrize("flags", [[], [" a "]])
def test_a_term_that_cannot_be_replaced_fails_and_is_never_guessed(text, policy, reason, flags):
    record, asked = rewrite(text, flags, "We are hiring a person.", **policy)
    assert (record.rewrite.status, record.rewrite.text, asked) == ("failed", text, [])
    assert reason in record.rewrite.reason


@pytest.mark.parametrize("flags", [[], ["spaceman"]])
@pytest.mark.parametrize("policy", [{"silenced": ["spaceman"]}, {"allowed": [ADVERT]}])
def test_a_policy_lets_a_term_pass_but_not_other_bias(policy, flags):
    record, _ = rewrite(ADVERT, flags, **policy)
    assert (record.bias.biased, record.bias.reason, record.rewrite.text) == (False, "the policy allows it", ADVERT)
    assert rewrite("We are hiring a manly spaceman.", ["manly"], **policy)[0].bias.biased


def test_code_is_not_matched_and_the_list_can_be_turned_off():
    assert not rewrite("Set `manpower` to 3.\n```\nmanpower = 3\n```")[0].bias.biased
    assert not rewrite(ADVERT, word_list=False)[0].bias.biased


def test_a_rows_score_is_its_highest_sentences_at_any_threshold():
    text = f"{ADVERT} {BIASED['en']}"
    found = [rows(run("detect", *TINY, "--text", text, "--threshold", value))[0]["bias"] for value in (0, 0.5, 1)]
    assert len({bias["score"] for bias in found}) == 1
    assert [span["source"] for span in found[-1]["spans"]] == ["terms"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_table_spells_out_the_spans_and_can_be_judged_again_and_reported(tmp_path, name):
    texts = [f"{ADVERT} We are hiring a waitress.", CLEAN["en"]]
    run("detect", *TINY, *LIST_ALONE, "-o", tmp_path / name, stdin=jsonl({"text": text} for text in texts))
    run("rewrite", *TINY, *LIST_ALONE, tmp_path / name, "-o", again := tmp_path / f"again-{name}")
    flagged, clean = ([row[f"bias_{key}"] for key in ("words", "target", "source")] for row in table_of(again))
    assert flagged == ["spaceman | waitress", "men women", "terms"] and not any(clean)
    assert json.loads(table_of(again)[0]["bias_spans"])[0]["words"] == [{"start": 21, "end": 29}]
    (entry,) = biasfix.report(again, tmp_path / "report.html").listed
    assert [run for kind, run in entry["text"] if kind == "strong"] == ["spaceman", "waitress"]
    assert entry["why"][0] == 'from the word list: "spaceman", try "astronaut"'


def test_a_table_of_the_first_release_is_read_and_its_owners_columns_are_safe(tmp_path):
    old = {"status": "ok", "lang": "en", "biased": True, "score": 0.9, "votes": 6, "experts": 6, "labels": "DI"}
    old |= {"spans": json.dumps([{"start": 0, "end": 25, "score": 0.9, "votes": 6, "labels": ["DI"]}]), "reason": ""}
    row = {"text": BIASED["en"]} | {f"bias_{name}": value for name, value in old.items()}
    (entry,) = biasfix.report(save(tmp_path / "old.jsonl", [row]), tmp_path / "report.html").listed
    assert (entry["text"], entry["why"]) == ([("mark", BIASED["en"])], ["a gender stereotype about traits"])
    run("detect", *TINY, "--format", "csv", stdin=jsonl([row]))
    assert "--prefix" in refused("detect", *TINY, "--format", "csv", stdin=jsonl([row | {"bias_source": "mine"}]))


def test_the_terminal_marks_the_words_and_gives_no_score_for_the_list(capfd, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    detect_files(None, "-", text=ADVERT, pretty=True, pack=TINY_PACK, threshold=1)
    verdict, reason = capfd.readouterr().out.splitlines()
    assert "\x1b[33mWe are looking for a \x1b[0m\x1b[1;7;33mspaceman\x1b[0m" in verdict
    assert 'from the word list: "spaceman", try "astronaut"\x1b' in reason


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"labels": ["AC"], "target": "women"}, "a stereotype about women's roles"),
        ({"labels": ["AC", "DI", "ANB"]}, "a gender stereotype about roles, traits and behaviour"),
        (
            {"labels": ["DI"], "target": "trans", "terms": [Term("bagman", None)]},
            'a stereotype about trans people\'s traits; from the word list: "bagman"',
        ),
    ],
)
def test_reasons_are_plain(fields, expected):
    assert explain(Span(start=0, end=1, score=0.9, votes=6, **fields)) == expected


def test_calibrate_counts_and_allows_what_the_list_flags_and_keeps_a_policys_terms(tmp_path):
    terms = {"terms": {"guys": "everyone"}, "silenced": ["mankind"]}
    out = save(tmp_path / "policy.json", {"format": 1} | terms)
    clean = ["Thanks, guys.", "Vaccines are a gift to mankind.", CLEAN["en"]]
    reviewed = [{"text": text, "biased": False} for text in clean] + [{"text": ADVERT, "biased": True}]
    done = run("calibrate", *TINY, "-o", out, "--json", stdin=jsonl(reviewed))
    assert [json.loads(done.stdout)[rate]["flagged"] for rate in ("false_alarms", "caught")] == [1, 1]
    assert "word list" in done.stderr
    assert (terms | {"allowed": ["Thanks, guys."]}).items() <= json.loads(out.read_bytes()).items()
    found = rows(run("detect", *TINY, "--policy", out, stdin=jsonl(reviewed)))
    assert [row["bias"]["biased"] for row in found] == [False, False, False, True]


def test_the_lists_false_alarms_use_up_the_budget():
    reviewed = [ReviewedRow(False, {"": n / 100}, ("",) * (n < 3)) for n in range(99)]
    threshold = fit_threshold(reviewed, 0.1, 0.5)
    assert sum(bool(row.flagged(threshold)) for row in reviewed) == 9


def test_a_job_resumes_only_under_the_same_terms():
    assert Policy(threshold=0.5).fingerprint == digest(0.5, [], [])
    changed = [Policy(), Policy(terms={"a": None}), Policy(silenced=["a"]), Policy(word_list=False)]
    assert len({policy.fingerprint for policy in changed}) == len(changed)
