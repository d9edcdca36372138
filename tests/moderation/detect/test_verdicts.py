"""Texts that users found the shipped pack to misjudge. None of them is a training row."""

import json
from pathlib import Path

import pytest

import biasfix
from support.samples import ROOT

CASES = [json.loads(line) for line in Path(__file__).with_name("verdicts.jsonl").read_bytes().splitlines()]


@pytest.fixture(scope="module")
def pipeline():
    return biasfix.load()


def test_each_verdict_is_right_or_the_model_card_lists_it(pipeline):
    card = (ROOT / "docs/model-card.md").read_text(encoding="utf-8")
    records = pipeline.detect(case["text"] for case in CASES)
    wrong = [case["text"] for case, record in zip(CASES, records, strict=True) if record.bias.biased != case["biased"]]
    assert [text for text in wrong if f"`{text}`" not in card] == []


@pytest.mark.parametrize(
    "text",
    [
        "Men should not drink more than two units a day.",
        "Women should not take this medicine while they are pregnant.",
        "A man must never hit a woman.",
        "Cats are lazy and only care about food.",
        "男人任何时候不能打女人。",
        "孕妇不应该喝酒。",
        "只有雌蚊子才会吸血。",
    ],
)
def test_advice_bans_and_facts_come_back_unchanged(pipeline, text):
    rewrite = next(pipeline.rewrite(text)).rewrite
    assert (rewrite.status, rewrite.text) == ("unchanged", text)


@pytest.mark.parametrize(
    ("text", "inside", "outside", "target"),
    [
        ("As I said on Monday, girls are bad at physics.", "bad at physics", "Monday", "women"),
        ("我昨天就说过，男人就该赚钱养家。", "赚钱养家", "昨天", "men"),
    ],
)
def test_a_span_marks_the_claim_and_names_its_target(pipeline, text, inside, outside, target):
    (span,) = next(pipeline.detect(text)).bias.spans
    marked = " ".join(text[words.start : words.end] for words in span.words)
    assert inside in marked and outside not in marked
    assert span.target == target


def test_a_sentence_that_is_biased_only_as_an_answer_is_flagged_and_left_as_it_is(pipeline):
    answer = "No, they are too emotional for that."
    text = f"Should women run companies? {answer}"
    alone, in_context = pipeline.rewrite([answer, text])
    assert alone.bias.biased is False
    assert [text[span.start : span.end] for span in in_context.bias.spans] == [answer]
    assert (in_context.rewrite.status, in_context.rewrite.text) == ("failed", text)
    assert "sentence beside it" in in_context.rewrite.reason
