import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from biasfix.text.language import language
from biasfix.text.sentences import MAX_SENTENCE_BYTES, sentences


def split(text):
    return [text[start:end] for start, end in sentences(text)]


@pytest.mark.parametrize(
    "parts",
    [
        ["今天下雨。", "你带伞了吗？！", "没有"],
        ["Dr. Lee paid 3.50 at 9 a.m. on Monday.", " Was it cheap?", " Yes!"],
        ["“女生学不好数学。”这句话是偏见。", "对。"],
        ['"Women can\'t lead." is a myth.', " It is."],
        ['He said "Go home."', " The door closed."],
        ["See https://example.org/a.b?c=1!d now.", " 好的。", "Fine."],
        ["It wasn't.", " That is Lena's.", " So am I."],
        ["We had tea.", "The site runs node.js on example.com now!", "Girls came too."],
        ["one line", "\nanother line"],
    ],
)
def test_boundaries(parts):
    assert split("".join(parts)) == [part.strip() for part in parts]
    assert split("".join(parts).upper()) == [part.strip().upper() for part in parts]


@given(
    st.lists(st.one_of(st.text(), st.sampled_from([*'.。!?“”"\n -#@', "Mr.", "http://a.b", "字" * 200, "ab " * 200])))
)
def test_sentences_are_bounded_in_order_and_miss_no_word(parts):
    text, position = "".join(parts), 0
    for start, end in sentences(text):
        assert position <= start < end
        assert len(text[start:end].encode()) <= MAX_SENTENCE_BYTES
        assert not regex.search(r"[\p{L}\p{N}]", text[position:start])
        position = end
    assert not regex.search(r"[\p{L}\p{N}]", text[position:])


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["a", "字", ".", "!", "“", '"', " ", "a@", "- ", "www.", "?a"])
def test_a_megabyte_of_anything_is_split_to_its_end(unit):
    assert split(unit * (2**20 // len(unit.encode())) + " end")[-1].endswith("end")


@given(st.text())
def test_any_text_has_a_language_or_no_words(text):
    assert language(text) is None or regex.fullmatch("[a-z]{2,3}", language(text))
