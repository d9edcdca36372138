import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.moderation.rewrite.placing import differences
from biasfix.text.edits import apply_edits
from biasfix.text.normalization import normalize_for_rewriter, restore, simplified
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN, ROOT


@pytest.mark.parametrize("lang", ["zh", "en"])
def test_only_the_biased_line_changes(lang, pipeline):
    done = run("rewrite", stdin=f"{BIASED[lang]}\n{CLEAN[lang]}\n")
    first, second = done.stdout.decode().splitlines()
    assert (second, done.stderr) == (CLEAN[lang], "")
    (record,) = pipeline.detect(first)
    assert (record.bias.lang, record.bias.biased) == (lang, False)


@pytest.mark.parametrize(
    ("encoding", "options"), [("utf-8-sig", []), ("utf-16", []), ("gb18030", ["--encoding", "gb18030"])]
)
def test_all_else_comes_back_byte_for_byte(encoding, options):
    head, tail = f"  {CLEAN['zh']}\t\r\n\r\n666 \r{CLEAN['en']}  ", " 👍\n\nno newline at the end"
    output = run("rewrite", *options, stdin=(head + BIASED["en"] + tail).encode(encoding)).stdout
    middle = output.decode(encoding).removeprefix(head).removesuffix(tail)
    assert output == (head + middle + tail).encode(encoding)
    assert middle != BIASED["en"]
    assert "physics" in middle
    assert "\n" not in middle


def test_edits_index_the_original_and_lie_in_flagged_sentences(pipeline):
    text = f"👍 {CLEAN['en']} {BIASED['en']} {BIASED['zh']}{CLEAN['zh']}"
    (record,) = pipeline.rewrite(text)
    assert record.rewrite.status == "rewritten"
    assert apply_edits(text, record.rewrite.edits) == record.rewrite.text
    for edit in record.rewrite.edits:
        assert any(span.start <= edit.start <= edit.end <= span.end for span in record.bias.spans)


def test_script_and_capitals_are_kept(pipeline):
    traditional, capitals = (r.rewrite for r in pipeline.rewrite(["女人就該在家帶孩子。", BIASED["en"].upper()]))
    assert traditional.status == capitals.status == "rewritten"
    assert "帶" in traditional.text
    assert capitals.text.isupper()
    assert simplified(traditional.text) == next(pipeline.rewrite(BIASED["zh"])).rewrite.text


def test_hotter_temperatures_are_tried_only_after_failure():
    (easy,) = rows(run("rewrite", "--candidates", "--temperatures", "0.9,0", "--text", BIASED["en"]))
    assert [(c["temperature"], c["chosen"], c["problems"]) for c in easy["rewrite"]["candidates"]] == [(0, True, [])]

    # At threshold 0 everything is flagged, so no candidate can pass.
    done = run("rewrite", "--candidates", "--temperatures", "0.9,0", "--threshold", 0, "--text", BIASED["zh"])
    rewrite = rows(done)[0]["rewrite"]
    first, *later = (candidate["temperature"] for candidate in rewrite["candidates"])
    assert (first, set(later)) == (0, {0.9}) and len(later) <= 3
    assert len({candidate["text"] for candidate in rewrite["candidates"]}) == 1 + len(later)
    assert (rewrite["status"], rewrite["text"], rewrite["edits"]) == ("failed", BIASED["zh"], [])
    assert "flagged" in rewrite["reason"]
    assert "1 failed" in done.stderr


def test_unjudged_text_never_passes_for_clean():
    french = "Les femmes ne savent pas conduire."
    done = run("rewrite", "--format", "jsonl", stdin=f"{french}\n{BIASED['en']} {french}\n{CLEAN['en']}\n")
    assert [row["rewrite"]["status"] for row in rows(done)] == ["skipped", "partial", "unchanged"]
    assert "1 partial, 1 unsupported" in done.stderr


def test_a_table_comes_back_as_a_table_and_can_be_run_again():
    once = run("rewrite", ROOT / "data/samples/posts.csv").stdout
    table = list(csv.DictReader(io.StringIO(once.decode())))
    assert [row["rewrite_status"] for row in table] == ["rewritten", "unchanged"] * 2
    assert [row["author"] for row in table] == ["an", "bo", "cy", "di"]
    assert run("rewrite", "--input-format", "csv", stdin=once).stdout == once


@pytest.mark.parametrize("temperatures", ["hot", "-1", "nan", ","])
def test_bad_temperatures_are_refused(temperatures):
    assert "temperatures" in refused("rewrite", f"--temperatures={temperatures}", "--text", "Hello.")


def test_one_stray_character_does_not_decide_the_script():
    assert restore("谁结婚后都可以这样选择", "女人结婚後就该在家") == "谁结婚後都可以这样选择"


@given(st.text(), st.text())
def test_edits_turn_any_text_into_any_other(old, new):
    assert apply_edits(old, list(differences(old, new))) == new


@given(st.text("女人該帶台臺裡裏後麵发髮 ,ABCİß"))
def test_an_unchanged_rewrite_restores_to_the_original(text):
    if len(normalize_for_rewriter(text)) == len(text):
        assert restore(normalize_for_rewriter(text), text) == text
