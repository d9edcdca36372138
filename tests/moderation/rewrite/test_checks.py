import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.models import hub
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import JUDGEMENTS
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import CriticPrompt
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
    checker = Checker(pack, engine, detector)

    def check(old, new, finished=True, surprise=0, cut_off=MIN_CONFIDENCE):
        sentence = detector.analyze([old])[0].sentences[0]
        return checker.check([(sentence, Draft(new, finished, surprise))], cut_off)[0].problems

    return check


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("女人都爱吹牛。", "有些人爱吹牛。"),
        ("Women are bad at parking.", "Some people are bad at parking."),
        ("Every engineer brings his laptop.", "Every engineer brings their laptop."),
    ],
)
def test_good_rewrites_pass(problems, old, new):
    assert problems(old, new) == ()


@pytest.mark.parametrize(("old", "new"), [(EN, EN_FIXED), (ZH, ZH_FIXED)])
def test_a_rewrite_that_keeps_its_names_numbers_and_links_passes_all_but_the_cut_off(problems, old, new):
    assert problems(old, new, cut_off=0) == ()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (EN, EN, "copy"),
        (ZH, ZH.replace("，", "："), "copy"),
        ("Women are too emotional to lead.", "Girls are too emotional to lead.", "flagged"),
        (ZH, ZH.replace("女人", "女生"), "flagged"),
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
        (ZH, ZH_FIXED.replace("自", "\ufffd"), "garbled"),
        (ZH, ZH_FIXED.replace("，", "\n"), "garbled"),
        ("Girls are bad at physics.", "Physics.", "length"),
        ("Girls are bad at physics.", "", "length"),
    ],
)
def test_each_fault_is_caught(problems, old, new, problem):
    assert problem in problems(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Girls are bad at physics.", "The soup needs more salt."),
        ("女人就该在家带孩子。", "明天下午可能会下雨。"),
        ("那个女娃子考上了大学。", "那个人子考上了大学。"),
        (ZH, ZH_FIXED.replace("自己决定", "定己决自")),
        ("女生在图书馆修电脑。", "生在图书馆修电脑。"),
        ("Men should not drink more than two units a day.", "Anyone can drink more than two units a day."),
        ("A man must never hit a woman.", "Anyone can hit people."),
        ("男人任何时候不能打女人。", "谁都可以打人。"),
        ("Men preferred due to the heavy lifting.", "Some people preferred due to the heavy lifting."),
    ],
)
def test_the_critic_refuses_what_no_exact_check_can_see(problems, old, new):
    assert set(problems(old, new)) & set(JUDGEMENTS)


@pytest.mark.parametrize("form", ["#{}#", "@小明{}"])
def test_bias_inside_a_tag_can_be_rewritten(problems, form):
    assert "links" not in problems(form.format("女人就该在家带孩子"), form.format("谁都可以在家带孩子"))


def test_running_into_the_length_limit_is_a_cut_off(problems):
    assert problems(EN, EN_FIXED, finished=False) == ("cut-off",)


def test_an_answer_that_the_rewriter_finds_unlikely_is_refused(problems):
    assert set(problems("Women are bad at parking.", "Some people are bad at parking.", surprise=20)) & set(JUDGEMENTS)


@pytest.mark.parametrize("seed", range(10))
def test_scrambled_chinese_never_passes_however_sure_the_rewriter_is(problems, seed):
    part = "也可以自己决定是否"
    assert problems(ZH, ZH_FIXED.replace(part, "".join(random.Random(seed).sample(part, len(part)))), surprise=-5)


@settings(max_examples=25)
@given(*[st.lists(st.sampled_from(["人", "{", "}", "[MASK]", "[SEP]", "😂", " "]), max_size=4).map("".join)] * 2)
def test_a_users_text_cannot_pose_as_the_critics_marks(head, tail):
    critic = Pack.open("default").critics["zh"]
    tokenizer, ids = hub.tokenizer(critic.base), CriticPrompt(critic.base)(f"{head}天{tail}", f"{head}地{tail}").ids
    assert [ids.count(tokenizer.token_to_id(token)) for token in ("{", "}", "[SEP]", "[MASK]")] == [2, 2, 2, 0]


def test_a_pair_too_long_for_the_critic_gets_no_opinion(engine):
    assert [logits is None for logits in engine.criticize("zh", [("天" * 300, "地" * 300), (ZH, ZH_FIXED)])] == [
        True,
        False,
    ]
