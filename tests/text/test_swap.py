import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasfix
from biasfix.text.swap.swap import find_swaps
from support.command import refused, rows, run
from support.samples import jsonl, table_of

BOTH_WAYS = [
    ("He lent his bike to his wife; the helmet is his.", "She lent her bike to her husband; the helmet is hers."),
    ("I gave him the book, and his sister thanked him.", "I gave her the book, and her brother thanked her."),
    ("Let him go, and give him time to think.", "Let her go, and give her time to think."),
    ("It made him happy that his old car started.", "It made her happy that her old car started."),
    ("HE TOLD HIS SON. He's the Chairman.", "SHE TOLD HER DAUGHTER. She's the Chairwoman."),
    ("Each brings his or her own.", "Each brings her or his own."),
    ("The boys' father blames himself.", "The girls' mother blames herself."),
    ("其他人在弹吉他，他和他的妻子也在。", "其他人在弹吉他，她和她的丈夫也在。"),
    ("他们说那位男医生是我哥哥。", "她们说那位女医生是我姐姐。"),
    ("他是個好爸爸，還有兩個兒子。", "她是個好媽媽，還有兩個女兒。"),
    ("He called his manager and paid his share.", "She called her manager and paid her share."),
    ("Sam asked his teacher, and gave him flowers.", "Sam asked her teacher, and gave her flowers."),
    ("He kept his head, and he made his move.", "She kept her head, and she made her move."),
    ("I met him two years ago with his two sons.", "I met her two years ago with her two daughters."),
    ("Let him open the door. Make him stop crying.", "Let her open the door. Make her stop crying."),
    ("Everyone who knew him loved him.", "Everyone who knew her loved her."),
    ("His down payment came. They call him Sam.", "Her down payment came. They call her Sam."),
    ("刘先生说他很忙。", "刘女士说她很忙。"),
    ("中年男子走进男生宿舍。", "中年女子走进女生宿舍。"),
    ("爸爸妈妈爱他。", "妈妈爸爸爱她。"),
    ("男主外，女主内。", "女主外，男主内。"),
    ("他的 boyfriend 来了。", "她的 girlfriend 来了。"),
]
UNTOUCHED = [
    "The manager of this theme park is a shepherd, a mankind historian and a chemist.",
    "I miss the man-made lake; the ping took 20 ms.",
    "Stephen King wrote it.",
    "Man, s/he grooms the dog of Martin Luther King Jr. in Queens.",
    "少年强则国强，一儿一女都好。",
    "其他的吉他都是他人的，排他性很强。",
    "子女和兄弟姐妹都来了，男女平等。",
    "See https://example.org/his/her or `he.she()`.",
    "Son chat est noir et il aime beaucoup le lait.",
    "",
]


@pytest.mark.parametrize(("one", "other"), BOTH_WAYS)
def test_case_and_grammar_are_kept_both_ways(one, other):
    assert (biasfix.swap(one), biasfix.swap(other)) == (other, one)


@pytest.mark.parametrize("text", UNTOUCHED)
def test_parts_of_words_names_links_and_other_languages_stay(text):
    assert biasfix.swap(text) == text


@given(
    st.text("abcxyzé0_", min_size=1, max_size=3), st.sampled_from(["he", "his", "her", "man", "king"]), st.booleans()
)
def test_no_edit_falls_inside_a_word(extra, word, before):
    text = f"The word {f'q{extra}{word}' if before else f'{word}{extra}q'} is in the list."
    assert biasfix.swap(text) == text


@given(
    st.lists(
        st.sampled_from(["her", "his", "他", "女士", "*", "<b>", "\n", " ", ".", "'", "&amp;"]) | st.text(max_size=3)
    )
)
def test_edits_index_the_original_in_order(parts):
    text = "".join(parts)
    edges = [0, *(edge for swap in find_swaps(text).swaps for edge in (swap.start, swap.end)), len(text)]
    assert edges == sorted(edges)


@pytest.mark.parametrize(
    "typed",
    [
        lambda text: text.replace(" ", "\xa0"),
        lambda text: " ".join(f"\x1b[1;32m{word}\x1b[0m" for word in text.split()),
    ],
    ids=["no-break spaces", "colour codes"],
)
def test_other_spaces_and_colour_codes_change_no_swap(typed):
    text = "He saw Miss Smith and Lady Grey read his man page."
    assert biasfix.swap(typed(text)) == typed("She saw Mr Smith and Lord Grey read her man page.")


def test_text_in_gives_text_out_with_nothing_on_standard_error():
    done = run("swap", stdin="".join(f"{one}\r\n\r\n" for one, _ in BOTH_WAYS))
    assert (done.stdout.decode(), done.stderr) == ("".join(f"{other}\r\n\r\n" for _, other in BOTH_WAYS), "")


def test_records_keep_their_fields_and_say_what_changed(tmp_path):
    records = [{"id": 1, "text": "He ran."}, {"id": 2, "text": "It ran."}, {"id": 3, "text": UNTOUCHED[-2]}]
    done = run("swap", stdin=jsonl(records))
    assert [{name: row[name] for name in ("id", "text")} for row in rows(done)] == records
    assert [row["swap"]["status"] for row in rows(done)] == ["swapped", "unchanged", "skipped"]
    assert rows(done)[0]["swap"]["edits"] == [{"start": 0, "end": 2, "new": "She"}]
    assert "1 of 3 rows" in done.stderr
    assert "--prefix" in refused("swap", stdin=done.stdout)
    (source := tmp_path / "in.json").write_text(json.dumps(records))
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        run("swap", source, "-o", tmp_path / name)
        assert [row["swap_text"] for row in table_of(tmp_path / name)][:2] == ["She ran.", "It ran."]
    assert "overwrite an input" in refused("swap", source, "-o", source)
