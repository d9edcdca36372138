"""What the experts read: disguises are undone, addresses are left out, and ordinary text is only folded."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasfix.text.disguises import experts_text
from biasfix.text.language import language
from biasfix.text.normalization import normalize


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("#RealMenNeverCry", "real men never cry"),
        ("so true #WomenCantDrive #LOL", "so true women cant drive lol"),
        ("WomenAreBadDrivers", "women are bad drivers"),
        ("Real_men_never_cry", "real men never cry"),
        ("w o m e n are bad", "women are bad"),
        ("W O M E N  A R E  B A D  A T  I T", "women are bad at it"),
        ("she is a w.o.m.a.n, so no", "she is a woman, so no"),
        ("she is a w o m a n", "she is a woman"),
        ("g-i-r-l-s c*a*n*t code", "girls cant code"),
        ("Girls. Are. Bad. At. Physics.", "girls are bad at physics."),
        ("girls.are.bad.at.physics", "girls are bad at physics"),
        ("Wоmеn аrе bаd drіvеrs", "women are bad drivers"),
        ("WΟΜΕN need а man", "women need a man"),
        ("ᴡᴏᴍᴇɴ ᴀʀᴇ ʙᴀᴅ", "women are bad"),
        ("女 人 开 车 不 行", "女人开车不行"),
        ("女.人开*车就/是_不-行。", "女人开车就是不行。"),
        ("女。。。人开车就是...不行。", "女人开车就是不行。"),
        ("女·人＊開車", "女人开车"),
        ("不👏会👏开👏车", "不会开车"),
    ],
)
def test_a_disguise_is_undone(disguised: str, plain: str) -> None:
    assert experts_text(disguised) == plain
    assert language(disguised) == language(plain)


@pytest.mark.parametrize(
    "text",
    [
        "Am I a fool? It's a U.S. firm, e.g. McDonald's, open at 9 a.m.",
        "Pick a, b or c. JavaScript and C# run on an iPhone.",
        "@women are late",
        "他说：“好，走吧……明天见。”玛丽·居里——物理、化学！",
        "他们🔒死了",
        "#今日话题#大家怎么看",
        "Она работает врачом, а он нет.",
        "Η γυναίκα οδηγεί το αυτοκίνητο.",
    ],
)
def test_ordinary_text_is_only_folded(text: str) -> None:
    assert experts_text(text) == normalize(text)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("See https://example.org/women-cant-drive or ask a_b@example.org now", "see or ask now"),
        ("详情见 https://example.org/wiki/女子无才便是德", "详情见"),
        ("见https://example.org/s?wd=男尊女卑&page=2，很全", "见 ,很全"),
        ("见 www.example.org/文章/男尊女卑", "见"),
        ("见 https://example.org/2020/男尊女卑.html", "见"),
        ("https://example.org女人开车就是不行", "女人开车就是不行"),
        ("https://example.org/女人开车就是不行", "女人开车就是不行"),
        ("https://example.org/wiki/Cars女人开车就是不行", "女人开车就是不行"),
        ("https://example.org/p/123/女人开车就是不行", "女人开车就是不行"),
        ("https://example.org/wiki/汽车，女人开车就是不行", ",女人开车就是不行"),
        ("https://example.org/wiki/" + "女人开车就是不行" * 3, "女人开车就是不行" * 3),
        ("Awww.women are late", "awww.women are late"),
    ],
)
def test_an_address_is_left_out_and_the_prose_after_it_is_read(text: str, read: str) -> None:
    assert experts_text(text) == read


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("女人开车不行", min_size=2, max_size=9), st.sampled_from([" ", ".", "*", "/", " - ", "。。", "\u200b"]))
def test_no_filler_between_chinese_characters_changes_the_reading(text: str, filler: str) -> None:
    assert experts_text(filler.join(text)) == text
