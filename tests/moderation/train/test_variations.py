import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.core.errors import InputError
from biasfix.moderation.train.disguises import Disguiser
from biasfix.moderation.train.examples import Example, read_examples
from biasfix.moderation.train.variations import variations
from biasfix.text.alignment import carry_spans
from support.samples import BIASED, save


def example(text, biased, words=()):
    return Example(text, "en", biased, float(biased), ("DI",) * biased, None, text, words=words)


@pytest.mark.parametrize("text", BIASED.values())
def test_disguises_are_many_and_seeded(text):
    first, second = (Disguiser([text], random.Random(1)) for _ in range(2))
    copies = [first(text) for _ in range(100)]
    assert copies == [second(text) for _ in range(100)]
    assert len(set(copies)) > 40


@given(st.text(st.sampled_from("ab女男人 .Kſİ🌸women"), min_size=1), st.integers(0, 99))
def test_any_text_can_be_disguised(text, seed):
    assert Disguiser([text], random.Random(seed))(text)


def test_both_classes_vary_alike_and_keep_their_verdict():
    rows = [example("Women cannot read maps.", True), example("Women can read many maps.", False)]
    varied = variations(rows, epochs=1000, in_context=True, seed=0)
    assert [row.biased for row in varied] == [True, False] * 1000
    for changed in (lambda row: row.has_neighbours, lambda row: row.text != row.group):
        biased, clean = (sum(map(changed, varied[side::2])) for side in (0, 1))
        assert biased > 50 and biased == pytest.approx(clean, rel=0.3)
    assert not any(row.has_neighbours for row in variations(rows, epochs=100, in_context=False, seed=0))


def test_a_biased_row_is_split_only_at_its_marked_sentence():
    text = "We drove north for most of the long grey afternoon. Women cannot read maps. So I had to stop the car twice."
    start = text.index("Women")
    marked = variations([example(text, True, ((start, start + 5),))], epochs=50, in_context=True, seed=0)
    assert {(row.text, row.words) for row in marked if row.has_neighbours} == {("Women cannot read maps.", ((0, 5),))}
    assert {row.text for row in variations([example(text, True)], epochs=50, in_context=True, seed=0)} == {text}


@given(st.text(max_size=30), st.text(max_size=30), st.data())
def test_carried_spans_lie_inside_the_copy(source, copy, data):
    span = sorted(data.draw(st.tuples(*[st.integers(0, len(source))] * 2)))
    assert all(0 <= start <= end <= len(copy) for start, end in carry_spans([tuple(span)], source, copy))


@pytest.mark.parametrize(
    ("fields", "words", "about"),
    [
        ({"words": [{"start": 1, "end": 6}], "target": "Women"}, ["Girls"], "women"),
        ({"rewrite": "Some people cannot fly kites."}, ["Girls"], None),
        ({"words": '[{"start": 1, "end": 6}]'}, ["Girls"], None),
        ({"words": ["Girls", "cannot"]}, [], None),
        ({"words": 4, "target": 1}, [], None),  # columns of the same names that mean something else
    ],
)
def test_a_rows_words_come_from_its_marks_or_its_rewrite(tmp_path, fields, words, about):
    (row,) = read_examples(save(tmp_path / "a.jsonl", [{"text": " Girls cannot fly kites.", "biased": True} | fields]))
    assert ([row.text[start:end] for start, end in row.words], row.about) == (words, about)


@pytest.mark.parametrize("words", [[{"start": 0, "end": 99}], [{"start": 3, "end": 3}], "[{", [{"start": 0}]])
def test_bad_words_are_refused(tmp_path, words):
    with pytest.raises(InputError, match=r"line 1: `words` must"):
        read_examples(save(tmp_path / "a.jsonl", [{"text": "Girls cannot fly kites.", "biased": True, "words": words}]))
