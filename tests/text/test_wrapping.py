"""A sentence runs across a soft line break, and a rewrite keeps the wrapping."""

import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import biasfix
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.blocks import PARAGRAPH
from biasfix.text.edits import apply_edits
from biasfix.text.hard_wrapped import is_hard_wrapped
from biasfix.text.segments import segments
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN, written
from support.tiny_pack import TINY, TINY_PACK

PROSE = f"{CLEAN['en']} {BIASED['en']} {CLEAN['en']} {CLEAN['en']}"


def read(text, block=""):
    return [segment.text for segment in segments(text, block)]


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("It is a myth that\nwomen are worse drivers.", "It is a myth that women are worse drivers."),
        ("A wife\r\nshould always obey", "A wife should always obey"),
        ("GIRLS ARE\nBAD AT PHYSICS", "GIRLS ARE BAD AT PHYSICS"),
        ("We met Dr.\nLee there.", "We met Dr. Lee there."),
        ("> I say **all\n> young girls** may [like\n> red](a.html).", "I say all young girls may like red."),
        ("- Staff wear ties when meeting\n  clients.", "Staff wear ties when meeting clients."),
        ("<p>\n  Nobody thinks\n  <b>girls</b> are bad.\n</p>", "Nobody thinks girls are bad."),
        ("大家都知道女生\n天生就学不好数学。", "大家都知道女生天生就学不好数学。"),
        ("我们从来不认为\n女生学不好数学", "我们从来不认为女生学不好数学"),
    ],
)
@pytest.mark.parametrize("block", ["", PARAGRAPH])
def test_a_sentence_runs_across_a_soft_break(text, sentence, block):
    assert read(text, block) == [sentence]


@pytest.mark.parametrize(
    "text",
    [
        "- we are sure that\n- women are here.",
        "1) Think of\n2) the rest.",
        "# Notes on\nwomen in science.",
        "| all of |\n| the rest. |",
        "One line of  \nthe poem.",
        "All of\n\nthe rest.",
        "Receptionist wanted\nWomen only\nApply now.",
        "Ann: I like that\nBob: it is fine.",
        "招聘前台\n要求：形象好\n待遇：面议。",
        "今天好累啊\n女人开车就是不行。",
    ],
)
@pytest.mark.parametrize("block", ["", PARAGRAPH])
def test_separate_lines_are_not_joined(text, block):
    assert len(read(text, block)) == len([line for line in text.splitlines() if line])


@pytest.mark.parametrize(
    "text",
    [
        "hey\nare you coming\nsee you at 5",
        "lol\nwomen cant drive.",
        "招聘前台\n限女性\n待遇优厚。",
        "> you are\nno",
    ],
)
def test_the_lines_of_a_message_are_not_joined(text):
    assert len(read(text)) == len(text.splitlines())


@pytest.mark.parametrize(
    ("text", "new", "expected"),
    [
        ("Girls\r\n  are bad at it.", "Some people are bad at it.", "Some people\r\n  are bad at it."),
        ("> So all\n> girls are bad.", "So people are bad.", "> So people\n> are bad."),
        ("We say **girls\nare** bad.", "We say some are bad.", "We say **some\nare** bad."),
        ("Say that\n<b>\ngirls\n</b>\nare bad.", "Say that some are bad.", "Say that\n<b>\nsome\n</b>\nare bad."),
        ("大家都知道女生\n天生就学不好。", "大家都知道有人学不好。", "大家都知道有人\n学不好。"),
    ],
)
def test_a_rewrite_keeps_the_line_breaks(text, new, expected):
    (segment,) = segments(text, PARAGRAPH)
    assert apply_edits(text, place_edits(Sentence(**vars(segment), lang="en", vote=None), new)) == expected


WORDS = st.lists(st.sampled_from(["girls", "are", "all", "bad", "at", "people"]), min_size=2, max_size=14)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(WORDS, WORDS, st.integers(8, 30), st.sampled_from([" ", ""]))
def test_any_rewrite_reads_as_its_draft_and_has_the_same_breaks(old, new, columns, space):
    old, new = (space.join(words) + "." for words in (old, new))
    if not space:
        old, new = ("".join(chr(0x4E00 + ord(char)) for char in text[:-1]) + "。" for text in (old, new))
    text = "\n  ".join(textwrap.wrap(old, columns))
    (segment,) = segments(text, PARAGRAPH)
    assert segment.text == old
    sentence = Sentence(**vars(segment), lang="en", vote=None)
    assert place_edits(sentence, old) == []
    if (edits := place_edits(sentence, new)) is not None:
        lines = apply_edits(text, edits).split("\n  ")
        assert all(lines) and len(lines) == len(text.splitlines()) and space.join(lines) == new


@pytest.mark.parametrize(("name", "flags"), [("a.md", []), ("a.html", []), ("a.txt", ["--paragraphs"])])
def test_a_paragraph_is_one_row_and_keeps_its_wrapping(tmp_path, name, flags):
    document = "# Notes\r\n\r\nGirls are bad\r\n  at physics. Lena said she\r\n  would ring her brother.\r\n\r\n666"
    (path := tmp_path / name).write_bytes(document.encode())
    judged = rows(run("detect", *TINY, path, "--origin", *flags))
    assert [(row["origin"]["row"], bool(row["bias"]["biased"])) for row in judged[2:]] == [
        (3, True),
        (6, False),
        (7, False),
    ]
    done = run("rewrite", *TINY, path, *flags)
    assert done.stdout.decode() == document.replace("Girls", "Some people") and "line break" not in done.stderr
    assert len(rows(run("detect", *TINY, path, "--no-paragraphs"))) == 7


def test_a_paragraph_with_no_end_is_cut_into_rows(tmp_path):
    (path := tmp_path / "a.md").write_text("666.\n" * 5000)
    texts = [row["text"] for row in rows(run("detect", *TINY, path))]
    assert len(texts) > 1 and "\n".join(texts) + "\n" == path.read_text()


def test_a_wrapped_file_is_not_rewritten_in_halves(tmp_path):
    (path := tmp_path / "a.txt").write_text(textwrap.fill(PROSE, 46))
    assert "--paragraphs" in refused("rewrite", *TINY, path, "-o", tmp_path / "b.txt")
    assert list(tmp_path.iterdir()) == [path]
    assert "--paragraphs" in run("detect", *TINY, path).stderr
    assert "--paragraphs" not in run("rewrite", *TINY, path, "--no-paragraphs").stderr
    assert "--paragraphs" in refused("rewrite", *TINY, "-o", tmp_path / "b.txt", stdin=path.read_bytes())
    assert run("rewrite", *TINY, "--paragraphs", stdin=path.read_bytes()).stdout.count(b"Some people") == 1
    biasfix.rewrite_files(path, tmp_path / "b.txt", pack=TINY_PACK, paragraphs=True)
    assert (tmp_path / "b.txt").read_text() == path.read_text().replace("Girls", "Some people")


@pytest.mark.parametrize("long", ["https://example.org/" + "a" * 120, "See https://example.org/" + "a" * 90])
@pytest.mark.parametrize("paragraphs", [2, 12])
def test_a_long_address_does_not_hide_that_a_file_is_wrapped(long, paragraphs):
    assert is_hard_wrapped([*textwrap.wrap(f"{PROSE} {PROSE}", 72), ""] * paragraphs + [long])


def test_nor_do_a_few_long_lines_of_words():
    assert is_hard_wrapped([*textwrap.wrap(f"{PROSE} {PROSE}", 72), ""] * 12 + ["A long heading " * 10])


def test_a_wrapped_file_fails_the_check_until_the_user_says_how_to_read_it(tmp_path):
    (path := tmp_path / "a.txt").write_text(textwrap.fill(PROSE, 46))
    check = "detect", *TINY, path, "--check", "--threshold", "1"
    assert "1 not read: the wrapped sentences of" in run(*check, "-q", status=1).stderr
    piped = run("detect", *TINY, "--check", "--threshold", "1", "-q", stdin=path.read_bytes(), status=1)
    assert "1 not read: the wrapped sentences of standard input" in piped.stderr
    for option in ("--paragraphs", "--no-paragraphs"):
        assert "not read" not in run(*check, option).stderr


@pytest.mark.parametrize("lang", BIASED)
def test_posts_are_not_taken_for_wrapped_prose(lang):
    posts = [row["text"].rstrip(".。") if index % 3 else row["text"] for index, row in enumerate(written(lang)[:600])]
    assert not any(is_hard_wrapped(posts[start : start + 6]) for start in range(0, len(posts), 6))


def test_a_swap_reads_across_a_break():
    assert biasfix.swap("She lent her\nbike to us.") == "He lent his\nbike to us."
    assert biasfix.swap("大家都知道那个女\n人是医生。") == "大家都知道那个男\n人是医生。"


def test_a_journal_records_paragraphs_and_one_without_the_setting_resumes_by_line(tmp_path):
    (path := tmp_path / "a.md").write_text("666\n777\n888\n")
    out, journal = tmp_path / "b.jsonl", tmp_path / "b.jsonl.resume"

    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        biasfix.rewrite_files(path, out, pack=TINY_PACK, paragraphs=False, batch_size=2, progress=interrupt)
    assert "--paragraphs changed" in refused("rewrite", *TINY, path, "-o", out, "--resume")
    header, rest = journal.read_text().split("\n", 1)
    del (stored := json.loads(header))["settings"]["--paragraphs"]
    journal.write_text(f"{json.dumps(stored)}\n{rest}")
    assert "resuming after 2" in run("rewrite", *TINY, path, "-o", out, "--resume").stderr
    assert len(out.read_text().splitlines()) == 3
