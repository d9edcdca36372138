"""Encodings are detected or refused, and never misread in silence."""

import os

import pytest

from biasfix import InputError
from biasfix.formats.read.reader import read, read_text
from biasfix.formats.read.rows import Source
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN
from support.tiny_pack import TINY

TEXTS = ["女生學不好物理", CLEAN["en"]]
LINES = "".join(f"{text}\n" for text in TEXTS)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "a.txt").write_bytes(content)
        return tmp_path / "a.txt"

    return save


@pytest.mark.parametrize("encoding", ["gb18030", "big5", "utf-16-le", "utf-16-be"])
def test_a_detected_encoding_is_reported(encoding):
    done = run("detect", *TINY, stdin=LINES.encode(encoding))
    assert [row["text"] for row in rows(done)] == TEXTS
    assert f"read as {encoding};" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "gb18030"])
def test_a_byte_order_mark_decides_and_is_removed(saved, encoding):
    assert read_text(saved(f"\ufeff{LINES}".encode(encoding)), "cp1252") == LINES


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_english_in_utf16_needs_no_byte_order_mark(saved, encoding):
    assert read_text(saved(CLEAN["en"].encode(encoding))) == CLEAN["en"]


@pytest.mark.parametrize(
    "word", ["café", "José", "résumé", "naïve", "à", "José’s résumé", "€40", "30°C", "–", "it’s", "“fine”", "…", "½"]
)
def test_one_word_of_windows_1252_in_english(saved, word):
    for line in (f"{CLEAN['en']} She wrote {word} on the card.", f"Her {word} is good.", f"7,{word},x", word):
        for text in (f"{line}\n", "He ran home.\n" * 200 + line):
            assert read_text(saved(text.encode("cp1252"))) == text


@pytest.mark.parametrize("encoding", ["gb18030", "big5"])
def test_a_little_chinese_in_much_english(saved, encoding):
    text = f"{CLEAN['en']}\n" * 50 + f"{CLEAN['en']} 女生不好\n"
    assert read_text(saved(text.encode(encoding))) == text


def test_a_column_of_single_chinese_characters(saved):
    text = "".join(f"{number},{'男女'[number % 3 % 2]},{CLEAN['en']}\n" for number in range(30))
    assert read_text(saved(text.encode("gb18030"))) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("これは日本語の文です。\n", "shift_jis"),
        ("오늘 날씨가 좋습니다.\n", "euc-kr"),
        ("Это русский текст.\n", "cp1251"),
        ("Αυτό είναι ελληνικό κείμενο.\n", "cp1253"),
        ("Kobiety również są świetnymi inżynierami.\n", "cp1250"),
        ("Ženy řídí stejně dobře jako muži.\n", "cp1250"),
        ("Kadınlar da çok iyi mühendis olabilir, değil mi?\n", "cp1254"),
    ],
    ids=["ja", "ko", "ru", "el", "pl", "cs", "tr"],
)
def test_another_encoding_is_refused_until_it_is_named(saved, text, encoding):
    assert "--encoding" in refused("detect", *TINY, stdin=text.encode(encoding))
    assert read_text(saved(text.encode(encoding)), encoding) == text


def test_bytes_that_are_valid_utf8_are_utf8_unless_the_encoding_is_named():
    content = "女士".encode("gbk")
    assert rows(run("detect", *TINY, stdin=content))[0]["text"] == content.decode()
    assert rows(run("detect", *TINY, "--encoding", "gbk", stdin=content))[0]["bias"]["lang"] == "zh"


@pytest.mark.parametrize(
    "text", [f"{CLEAN['en']}\0\n", f"{BIASED['zh']}\0\n", "女士" * 50_000], ids=["en", "zh", "long"]
)
def test_utf8_with_a_stray_nul_or_one_long_line_is_utf8(saved, caplog, text):
    assert read_text(saved(text.encode())) == text
    assert "read as" not in caplog.text


@pytest.mark.parametrize("text", [BIASED["zh"], "She’s at the café, “as ever”."])
def test_damaged_utf8_is_refused_by_line(saved, text):
    with pytest.raises(InputError, match=r"line 4: not utf-8.*--encoding"):
        read_text(saved(f"{text}\n".encode() * 3 + b"caf\xe9 au lait\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_a_row_on_a_pipe_is_read_before_the_next_arrives(tmp_path, encoding):
    os.mkfifo(path := tmp_path / "pipe")
    with path.open("r+b", buffering=0) as pipe:
        stream = read(path, Source("pipe"))
        for text in (BIASED["zh"], CLEAN["zh"]):
            pipe.write(f"{text}\n".encode(encoding))
            assert next(stream).text == text


def test_a_file_cut_mid_character_names_the_line_and_keeps_the_rows_before(saved, tmp_path):
    message = refused("detect", *TINY, saved((LINES + "女士").encode()[:-1]), "-o", tmp_path / "out.jsonl")
    assert "a.txt, line 3" in message
    assert not (tmp_path / "out.jsonl").exists()
    assert len((tmp_path / "out.jsonl.partial").read_bytes().splitlines()) == 2


@pytest.mark.parametrize("text", ["Women don’t belong here.", "Women—all of them—are naïve."])
def test_mac_roman_punctuation_is_not_read_as_letters(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode("mac-roman"))
    with pytest.raises(InputError, match="--encoding"):
        read_text(tmp_path / "a.txt")
    assert read_text(tmp_path / "a.txt", "mac-roman") == text
