"""The report's counts and refusals. test_page.py opens the page in a browser."""

import json

import pytest

from biasfix import UsageError
from biasfix.moderation.report.api import report
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN, jsonl, save
from support.tiny_pack import TINY


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_the_function_counts_every_row_and_lists_the_highest_scores(tmp_path, name):
    texts = [*BIASED.values(), CLEAN["en"], "666"]
    run("rewrite", *TINY, "--prefix", "x_", "-o", tmp_path / name, stdin=jsonl({"text": text} for text in texts))
    summary = report(tmp_path / name, tmp_path / "a.html", max_rows=1, prefix="x_")
    assert (summary.rows, summary.flagged, summary.rewrites, len(summary.listed)) == (4, 2, {"rewritten": 2}, 1)
    page = (tmp_path / "a.html").read_bytes()
    assert page == run("report", tmp_path / name, "--max-rows", "1", "--prefix", "x_").stdout
    assert b"1 highest scores of 2 flagged" in page
    with pytest.raises(UsageError, match="--max-rows"):
        report(tmp_path / name, tmp_path / "b.html", max_rows=-1)


def test_rows_without_a_valid_verdict_are_refused(tmp_path):
    out = tmp_path / "report.html"
    assert "output of detect" in refused("report", "-o", out, stdin='{"text": "Hello."}\n')
    (row,) = rows(run("detect", *TINY, "--text", BIASED["en"]))
    assert "--field" in refused("report", "-o", out, stdin=json.dumps(row | {"text": "Hi."}))
    for damage in ({"score": "high"}, {"score": 7}, {"spans": [1]}):
        assert "line 1" in refused("report", "-o", out, stdin=json.dumps(row | {"bias": row["bias"] | damage}))
    assert not list(tmp_path.iterdir())


def test_a_field_that_the_run_did_not_judge_is_refused(tmp_path):
    path = save(tmp_path / "a.jsonl", [{"text": CLEAN["en"] * 2, "body": BIASED["en"]}])
    run("detect", *TINY, path, "--field", "body", "-o", tmp_path / "b.csv")
    assert "'body'" in refused("report", tmp_path / "b.csv")


@pytest.mark.parametrize("start", ["@amy ", "'@amy "])
def test_a_text_that_looks_like_a_formula_is_shown_as_it_was_judged(tmp_path, start):
    run("detect", *TINY, "--threshold", "0", "--text", start + BIASED["en"], "-o", tmp_path / "a.csv")
    (entry,) = report(tmp_path / "a.csv", tmp_path / "a.html").listed
    assert "".join(part for _, part in entry["text"]) == start + BIASED["en"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xlsx", "out.parquet"])
@pytest.mark.parametrize(("first", "prefix"), [("title", ""), ("text", "x_")])
def test_of_several_fields_the_one_that_decided_is_shown(tmp_path, name, first, prefix):
    posts = [{first: CLEAN["en"] * 2, "body": BIASED["en"]}, {first: BIASED["zh"], "body": "666"}]
    out = tmp_path / name
    run("rewrite", *TINY, "--field", first, "--field", "body", "--prefix", prefix, "-o", out, stdin=jsonl(posts))
    for field in (None, first, [first, "body"]):
        summary = report(out, tmp_path / "a.html", prefix=prefix, field=field)
        assert {"".join(part for _, part in entry["text"]) for entry in summary.listed} == {*BIASED.values()}
        assert summary.rewrites == {"rewritten": 2} and all(entry["diff"] for entry in summary.listed)
