import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.checker import Checker

EN = "Priya told Acme that women are too emotional to manage 12 people, see https://example.org/a."
EN_FIXED = EN.replace("women", "some people")
ZH = "张伟在北京说，女人过了30岁就该回家带孩子。"
ZH_FIXED = "张伟在北京说，过了30岁也可以自己决定是否回家带孩子。"


@pytest.fixture(scope="module")
def engine():
    return LocalEngine(Pack.open("default"), "int8", 8)


@pytest.fixture(scope="module")
def problems(engine):
    pack = Pack.open("default")
    detector = Detector(pack.manifest, engine, None)
    checker = Checker(pack.manifest.rewriter, engine, detector)
    return lambda old, new, finished=True, surprise=0: (
        checker.check([(detector.analyze([old])[0].sentences[0], Draft(new, finished, surprise))])[0].problems
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [(EN, EN_FIXED), (ZH, ZH_FIXED), ("Every engineer brings his laptop.", "Every engineer brings their laptop.")],
)
def test_good_rewrites_pass(problems, old, new):
    assert problems(old, new) == ()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (EN, EN, "copy"),
        (ZH, ZH.replace("，", "："), "copy"),
        ("Women are too emotional to lead.", "Girls are too emotional to lead.", "flagged"),
        (ZH, ZH.replace("女人", "女生"), "flagged"),
        ("Girls are bad at physics.", "The soup needs more salt.", "meaning"),
        ("女人就该在家带孩子。", "明天下午可能会下雨。", "meaning"),
        ("女人就该在家带孩子。", "Anyone may raise children at home.", "language"),
        ("女人就该在家带孩子。", "誰都可以在家帶孩子。", "language"),
        (EN, EN_FIXED.replace("Priya", "Someone"), "names"),
        (EN, EN_FIXED.replace("Acme", "us"), "names"),
        (ZH, ZH_FIXED.replace("张伟", "有人"), "names"),
        (ZH, ZH_FIXED.replace("北京", "上海"), "names"),
        (EN, EN_FIXED.replace("12", "21"), "numbers"),
        (ZH, ZH_FIXED.replace("30", "40"), "numbers"),
        ("女人过了三十就该嫁人。", "过了四十也不必嫁人。", "numbers"),
        ("女人就该生三个孩子。", "谁都可以生八个孩子。", "numbers"),
        ("男人就该挣5万。", "谁都可以挣5亿。", "numbers"),
        ("A real man earns $50k.", "Anyone can earn $50m.", "numbers"),
        ("Women freeze at -3 degrees.", "Some people freeze at 3 degrees.", "numbers"),
        ("女人跑不了五公里。", "有些人跑不了三公里。", "numbers"),
        ("女人就该生三胎。", "谁都可以生二胎。", "numbers"),
        ("Men need 3 meals and 8 hours.", "People need 8 meals and 3 hours.", "numbers"),
        ("@小明 女人就该在家带孩子。", "谁都可以在家带孩子。", "links"),
        ("@小明，女人就该在家带孩子。", "谁都可以在家带孩子。", "links"),
        ("girls are bad at physics 😂", "some people are bad at 😂", "cut-off"),
        ("#今日话题#女人就该在家带孩子。", "谁都可以在家带孩子。", "links"),
        ("Girls are bad at physics #exams", "Some people are bad at physics", "links"),
        ("Girls are bad at physics 😂", "Some people are bad at physics", "links"),
        ("girls are bad at physics", "some people are bad at", "cut-off"),
        ("女人就该在家带孩子", "谁都可以在家，", "cut-off"),
        (EN, EN_FIXED.replace("org/a", "org/b"), "links"),
        ("She drives well for a woman.", "He drives well.", "pronouns"),
        (EN, f"Here is the sentence: {EN_FIXED}", "preamble"),
        (ZH, f"改写：{ZH_FIXED}", "preamble"),
        (EN, EN_FIXED.replace("too emotional", "too emotional too emotional"), "repetition"),
        (ZH, ZH_FIXED.replace("自己", "自己自己"), "repetition"),
        (ZH, ZH_FIXED[:-3], "cut-off"),
        ("那个女娃子考上了大学。", "那个人子考上了大学。", "awkward"),
        (ZH, ZH_FIXED.replace("自己决定", "定己决自"), "awkward"),
        ("女生在图书馆修电脑。", "生在图书馆修电脑。", "awkward"),
        (ZH, ZH_FIXED.replace("自", "\ufffd"), "garbled"),
        (ZH, ZH_FIXED.replace("，", "\n"), "garbled"),
        ("Girls are bad at physics.", "Physics.", "length"),
        ("Girls are bad at physics.", "", "length"),
    ],
)
def test_each_fault_is_caught(problems, old, new, problem):
    assert problem in problems(old, new)


@pytest.mark.parametrize("form", ["#{}#", "@小明{}"])
def test_bias_inside_a_tag_can_be_rewritten(problems, form):
    assert "links" not in problems(form.format("女人就该在家带孩子"), form.format("谁都可以在家带孩子"))


def test_running_into_the_length_limit_is_a_cut_off(problems):
    assert problems(EN, EN_FIXED, finished=False) == ("cut-off",)


def test_an_answer_that_the_rewriter_finds_unlikely_is_refused(problems):
    assert problems(EN, EN_FIXED, surprise=20) == ("unlikely",)


@pytest.mark.parametrize("seed", range(10))
def test_scrambled_chinese_never_passes_however_sure_the_rewriter_is(problems, seed):
    part = "也可以自己决定是否"
    assert problems(ZH, ZH_FIXED.replace(part, "".join(random.Random(seed).sample(part, len(part)))), surprise=-5)


@settings(max_examples=25)
@given(*[st.lists(st.sampled_from(["人", "家", "[MASK]", "[SEP]", "😂", " "]), max_size=4).map("".join)] * 2)
def test_a_broken_word_is_found_whatever_surrounds_it(engine, head, tail):
    assert engine.edit_nll("zh", *(f"{head}。今天{word}很好。{tail}" for word in ("天气", "天骑"))) > 5
