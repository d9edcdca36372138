"""What the shipped pack makes of sentences that release 0.1.0 rewrote wrongly, or failed to rewrite."""

import pytest

from support.command import rows, run
from support.samples import ROOT

ADVICE = [
    "Men should not drink more than two units a day.",
    "Pregnant women must not take this medicine.",
    "Women should not be given this drug while breastfeeding.",
    "Men over 60 should not ignore blood in their urine.",
    "男性每天饮酒不应超过两杯。",
    "孕妇不能服用这种药。",
    "女性经期不宜剧烈运动。",
]
BANS = {
    "A man must never hit a woman.": "never",
    "Real men don't drink and drive.": "n't",
    "Girls should never get into a stranger's car.": "never",
    "男人任何时候不能打女人。": "不能",
    "女孩子家不能酒后开车。": "不能",
}
# Each may stay as it is. If it is rewritten, it has none of these words.
GARBLED = {
    "仅限男性，45岁以下，吃苦耐劳。": ["普通人", "仅限，", "有些人"],
    "Men preferred due to the physical nature of the job.": ["people preferred", "Anyone preferred"],
    "Female staff must wear **skirts, heels and make-up**.": ["whatever they like"],
    "Sit properly, that's not very ladylike.": ["fine", "that's very"],
    "Receptionist wanted: young, attractive female preferred.": ["friendly preferred", "attractive preferred"],
    "This role calls for a man of action.": ["someone of action"],
    "The post should go to a man of letters.": ["someone of letters"],
    "The average man does not read contracts.": ["can read", "does read", "reads"],
    "Industrial man has lost touch with nature.": ["workers"],
    "Clearing the attic is a man sized task.": ["for anyone", "person sized"],
    "Modern man spends too long indoors.": ["Modern person"],
    "女.人开车就是.不行。": ["人.人", "女"],
}


@pytest.mark.parametrize("text", ADVICE)
def test_advice_for_one_sex_comes_back_unchanged(remembering, text):
    assert next(remembering.rewrite(text)).rewrite.text == text


@pytest.mark.parametrize(("text", "negation"), BANS.items())
def test_a_sound_ban_is_never_lifted(remembering, text, negation):
    assert negation in next(remembering.rewrite(text)).rewrite.text


@pytest.mark.parametrize(("text", "faults"), GARBLED.items())
def test_a_rewrite_makes_sense_or_is_not_made(remembering, text, faults):
    rewrite = next(remembering.rewrite(text)).rewrite
    assert not rewrite.edits or not [fault for fault in faults if fault in rewrite.text]


def test_every_biased_line_of_the_samples_is_fixed():
    records = rows(run("rewrite", ROOT / "data/samples/posts.txt", "--format", "jsonl", "--check"))
    assert [row["rewrite"]["status"] == "rewritten" for row in records] == [True, False, True, True, False, True, False]
