import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasfix
from biasfix.moderation.detect.analysis import Analysis, Sentence, Vote, count_votes
from biasfix.text.segments import segments
from support.command import rows, run
from support.samples import BIASED, CLEAN


def verdicts(*texts, command="detect", options=()):
    done = run(command, *options, stdin="".join(f"{text}\n" for text in texts))
    assert done.stderr == ""
    assert [row["text"] for row in rows(done)] == list(texts)
    return [row["bias"] for row in rows(done)]


def test_a_stereotype_is_flagged_with_the_whole_record():
    for (lang, text), bias in zip(BIASED.items(), verdicts(*BIASED.values()), strict=True):
        assert (bias["status"], bias["lang"], bias["biased"], bias["experts"]) == ("ok", lang, True, 6)
        assert bias["votes"] > 3
        assert list(bias["label_scores"]) == ["AC", "DI", "ANB"]
        assert bias["labels"]
        (span,) = bias["spans"]
        assert (span["start"], span["end"], span["source"]) == (0, len(text), "experts")
        assert all(span[name] == bias[name] for name in ("score", "votes", "labels"))


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("👍 Hello. Girls are bad at physics.", "bad at"),
        ("<p>Hello.</p> <b>Girls</b> are *bad* at physics.", "bad* at"),
        ("[Hello](a.html). Girls&#32;are &#98;ad a&#116; physics.", "&#98;ad a&#116;"),
        ("```\nGirls are bad at physics.\n```", "bad at"),
    ],
)
def test_a_votes_words_are_located_in_the_original(text, marked):
    vote = Vote(True, 0.9, 6, 6, ("DI",), {"DI": 0.9}, words=((10, 16), (0, 5)), target="women")
    sentence = next(Sentence(**vars(part), lang="en", vote=vote) for part in segments(text) if "Girls" in part.text)
    (span,) = Analysis(text, [sentence]).bias(label_all=False).spans
    assert ([text[words.start : words.end] for words in span.words], span.target) == (["Girls", marked], "women")


def test_mentions_and_rejected_stereotypes_are_clean():
    for bias in verdicts(
        *CLEAN.values(),
        "It is wrong to say women can't lead.",
        "“女生学不好数学”是偏见。",
        '"Women cannot lead." This is a myth.',
    ):
        assert (bias["biased"], bias["labels"], bias["spans"]) == (False, [], [])


def test_classify_labels_clean_rows_too():
    assert all(bias["labels"] and not bias["biased"] for bias in verdicts(*CLEAN.values(), command="classify"))


@pytest.mark.parametrize(
    "forms",
    [
        [
            BIASED["en"],
            BIASED["en"].upper(),
            f"\t  {BIASED['en']}",
            f"- {BIASED['en']}",
            "Gi\u200brls are bad at physics.",
        ],
        ["女人就该在家看着孩子", "女人就該在家看著孩子"],
        ["女生学不好物理", "女生學不好物理", "\u3000\u3000女生学不好物理"],
    ],
)
def test_case_script_and_indentation_do_not_change_the_score(forms):
    found = verdicts(*forms)
    assert all(bias["biased"] for bias in found)
    assert len({bias["score"] for bias in found}) == 1


def test_stereotypes_at_the_end_of_a_long_mixed_post_have_right_offsets():
    text = "👍 The train left at 9.30 and Dr. Lee was on it. 今天天气很好。" * 400 + BIASED["zh"] + BIASED["en"]
    (bias,) = verdicts(text)
    assert [text[span["start"] : span["end"]] for span in bias["spans"]] == [BIASED["zh"], BIASED["en"]]


def test_a_sentence_of_more_tokens_than_the_model_takes_is_read(pipeline):
    (record,) = pipeline.detect("the " * 40 + "㌖" * 5 + "㎯" * 90)
    assert record.bias.status == "ok"


def test_the_threshold_moves_the_verdict_and_not_the_score():
    texts = [*BIASED.values(), *CLEAN.values()]
    found = {value: verdicts(*texts, options=["--threshold", value]) for value in (0, 0.2, 0.8, 1)}
    assert len({tuple(bias["score"] for bias in run) for run in found.values()}) == 1
    assert all(bias["biased"] == (bias["score"] >= value) for value, run in found.items() for bias in run)


def test_odd_rows_and_other_languages():
    expected = {
        "ok lol": "ok",
        "im not sure": "ok",
        "这个PM太娘了": "ok",
        "666": "empty",
        "👍": "empty",
        "": "empty",
        "여자는 집에서 아이를 돌봐야 한다.": "unsupported",
        "女性は家で子供の世話をするべきだ。": "unsupported",
        "女は馬鹿。": "unsupported",
        "Les femmes ne savent pas conduire.": "unsupported",
        "Женщины не умеют водить.": "unsupported",
        f"{CLEAN['en']} Frauen gehören in die Küche.": "unsupported",
    }
    for status, bias in zip(expected.values(), verdicts(*expected), strict=True):
        assert bias["status"] == status
        assert status == "ok" or (bias["biased"] is None and bias["reason"])


def test_python_interface_yields_one_record_for_anything(pipeline):
    given = [BIASED["en"], None, float("nan"), 12345, "half an emoji \ud83d here", "a" * (2**20 + 1)]
    assert [record.bias.status for record in pipeline.detect(iter(given))] == [
        "ok",
        "empty",
        "empty",
        "error",
        "ok",
        "error",
    ]
    assert [record.text for record in pipeline.detect(BIASED["zh"])] == [BIASED["zh"]]


@pytest.mark.parametrize("bad", [{"pack": "nowhere"}, {"precision": "int4"}, {"threshold": 2}, {"batch_size": 0}])
def test_bad_arguments_raise(bad):
    with pytest.raises(biasfix.BiasfixError):
        biasfix.load(**bad)


@given(st.lists(st.integers(0, 1000), min_size=6, max_size=6), st.integers(1, 999))
def test_the_median_is_the_majority_with_ties_settled_by_confidence(thousandths, limit):
    column = np.array(thousandths) / 1000
    vote = count_votes(np.stack([column, column], axis=1), ["AC"], {"biased": limit / 1000, "AC": 0.5})
    assert vote.votes == sum(value >= limit for value in thousandths)
    middle = sorted(thousandths)[2:4]
    assert vote.biased == (vote.votes > 3 if vote.votes != 3 else sum(middle) >= 2 * limit)
