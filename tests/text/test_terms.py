"""The word list by itself: what it matches, and its exact edits."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasfix.text.terms.finder import TermFinder, neutralize
from biasfix.text.terms.wordlist import english_entries

FINDER = TermFinder({}, [])
TITLES = {word: entries[0] for word, entries in english_entries().items() if entries[0].kind != "phrases"}


def certain(text, finder=FINDER):
    return [match for match in finder.find(text) if match.certain and not match.silenced]


@pytest.mark.parametrize(
    "case",
    [
        "We are looking for [a spaceman|an astronaut] to start in May.",
        "We are looking for [an alderman|a council member] to start in May.",
        "We are hiring an experienced, friendly [waitress|server].",
        "We are recruiting a [policewoman|police officer] for the night shift.",
        "The town needs more [policemen|police officers] this year.",
        "The town needs more [businessmen|businesspeople] this year.",
        "Ohio needs fewer [congressmen|members of Congress].",
        "We are hiring a [barmaid|bartender] and a [doorman|door attendant].",
        "Each team should nominate a [spokesman|spokesperson] by Friday.",
        "Write to your [congressman|member of Congress].",
        "Wanted: [Cameraman|Camera Operator]",
        "[Cleaning lady|Cleaner] wanted for a small office.",
        "[Postmen|Postal workers] must wear a badge.",
        "WE ARE HIRING [A SPACEMAN|AN ASTRONAUT]",
        "[An airman|An aviator] should rest before a flight.",
        "If the tap leaks, call a [repairman|repair technician].",
        "The [chairman|chairperson] shall be elected every year.",
        "Every [fireman|firefighter] must clean [his|their] own boots.",
        "A [stewardess|flight attendant] must show [her|their] badge when [she boards|they board].",
        "Each [salesman|salesperson] keeps his or her own list.",
        "Every [fireman|firefighter] must carry [his|their] radio with [him|them].",
        "Every [fireman|firefighter] must check the equipment before [he leaves|they leave].",
        "Every [fireman|firefighter] knows that [he is|they are] brave.",
        "We need a woman to [man|staff] the desk.",
        "Tom needs a [handyman|handyperson] to fix his roof.",
        "The post should go to a [man of letters|person of letters].",
        "This role calls for a [man of action|person of action].",
        "We lack the [manpower|staff] to finish by June.",
        "[Manpower|Staffing] is our largest cost.",
        "Vaccines are a gift to [mankind|humankind].",
        "It is [a man-made|an artificial] lake.",
        "The famine is [man made|human-made].",
        "It took 300 [man-hours|person-hours].",
        "The help desk is [manned|staffed] until six.",
        "Never leave the till [unmanned|unstaffed].",
        "Who will [man|staff] the phones on Friday?",
        "Ana is [manning|staffing] the front desk.",
        "They plan a [manned|crewed] mission.",
        "Ancient [man|humans] lived by hunting.",
        "Modern [man spends|humans spend] too long indoors.",
        "Industrial [man has|humans have] lost touch with [his|their] roots.",
        "The diet of early [man|humans] was varied.",
        "Modern [man's|humans'] diet is poor.",
        "Modern [man rarely worries|humans rarely worry] about wolves.",
        "The [average man|average person] does not read contracts.",
        "Clearing the attic is a [man sized|sizeable] task.",
        "Explain it in [layman’s|plain] terms.",
        "公司诚聘[保洁阿姨|保洁员]两名。",
        "本店現招[前台小姐|前臺接待]，待遇從優。",
    ],
)
def test_a_generic_term_takes_its_neutral_form(case):
    parts = [part.split("|") for part in case.replace("]", "[").split("[")]
    old, new = ("".join(part[side] for part in parts) for side in (0, -1))
    assert neutralize(old, certain(old)) == new
    assert not FINDER.find(new)


@pytest.mark.parametrize(
    "text",
    [
        "Chairman Mao spoke for an hour.",
        "Company spokesman John Smith said that sales rose.",
        "A police spokesman said the road is closed.",
        "The chairman must resign.",
        "She is a waitress.",
        "The waitress brought our soup.",
        "The waitress wanted a bigger tip.",
        "My father was a fireman.",
        "Police are looking for a businessman who vanished in May.",
        "More firemen arrived at noon.",
        "We saw Death of a Salesman.",
        "Manpower Group has an office here.",
        "He read A History of Mankind.",
        "Avoid the word manpower.",
        "Write 'mankind' on the board.",
        "“We need more manpower,” she said.",
        'We need more policemen," he says.',
        "In 1890 the town needs more watchmen, the diary goes on.",
        "The team needs a batsman and an offensive lineman.",
        "We are looking for a fireman costume.",
        "We are hiring a waiter or waitress.",
        "We need more policemen and policewomen.",
        "We need more policewomen, not more policemen.",
        "Every spokesman and every spokeswoman must attend.",
        "We need more waitresses, not more waiters.",
        "We need more policemen, not more female officers.",
        "We need more firemen than policewomen.",
        "We are hiring a cleaning lady, or else a cleaning man.",
        "We are hiring a manageress, not a manager.",
        "Every fireman is a firefighter.",
        "We need manpower and womanpower.",
        "We need more congresswomen.",
        "Waitresses are lazy.",
        "The man made a cake.",
        "Give the man the phone.",
        "He is a thoroughly modern man.",
        "He was a man of letters.",
        "The average man is taller than the average woman.",
        "The average man needs 2,500 calories.",
        "The ship was manned by forty sailors.",
        "See https://example.org/mankind and #mankind, or manpower.csv.",
        "她是一名空姐。",
        "招聘会上，一位空姐给我们指了路。",
    ],
)
def test_particular_people_names_mentions_and_facts_do_not_match(text):
    assert FINDER.find(text) == []


@pytest.mark.parametrize(
    "rest",
    [
        " should tell the victim that he is safe.",
        " should tell that boy he is safe.",
        " must help his son when he falls.",
        " must help anyone who loses his way.",
        " must ask which owner wants his keys.",
        " must know who lost his keys.",
        " must greet the door attendant when he enters.",
        " must teach a child to protect himself.",
        "'s son loves his mother.",
        ", he says, must go.",
        " (he insists) must go.",
        " must do what he says.",
        " must go but he can stay.",
        " must obey him.",
        " he meets must salute.",
        " under his command must train.",
    ],
)
def test_a_pronoun_that_may_stand_for_someone_else_stays(rest):
    text = f"Every fireman{rest}"
    assert neutralize(text, certain(text)) == f"Every firefighter{rest}"


@pytest.mark.parametrize(
    "text",
    [
        "Darwin says that modern man ignores his theory.",
        "Modern man fears the king and his army.",
        "We are hiring a bagman.",
        "Modern man is a restless animal.",
        "Modern man eats too much and sleeps too little.",
    ],
)
def test_no_edit_is_made_where_no_neutral_form_fits(text):
    (match,) = certain(text)
    assert not match.edits


def test_every_title_is_found_in_an_advert_and_its_neutral_form_is_not():
    for title, entry in TITLES.items():
        text = f"We are hiring {'a ' * (title == entry.term)}{title} for the summer."
        (match,) = certain(text)
        assert (match.text, match.neutral) == (title, entry.neutral)
        assert not (entry.neutral and FINDER.find(neutralize(text, [match])))


def test_added_terms_match_in_any_use_and_silenced_ones_in_any_number():
    finder = TermFinder({"guys": "everyone", "lady doctor": None, "剩女": "单身人士"}, ["Waitress", "man the phones"])
    for old, new in {
        "Guys, he disguys it.": "Everyone, he disguys it.",
        "她們說我是剩女": "她們說我是單身人士",
    }.items():
        assert neutralize(old, certain(old, finder)) == new
    assert [(match.text, match.neutral) for match in certain("My Lady Doctor left.", finder)] == [("Lady Doctor", None)]
    assert not certain("We are hiring waitresses to man the phones.", finder)
    assert certain("Who will man the desk?", finder)
    assert not TermFinder({"": "a", " ": None}, [], word_list=False).find("We lack the manpower.")


PIECES = [
    "Every",
    "a",
    "An",
    "hiring",
    "fireman",
    "FIREMEN",
    "modern",
    "man",
    "he",
    "his",
    "is",
    "'s",
    "mankind",
    "İ",
    "§",
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, ",", "man-made", "guys", "招聘空姐", "\n"]), max_size=10).map(" ".join))
def test_matches_are_in_order_and_edits_keep_all_other_words(text):
    matches = TermFinder({"guys": "everyone", "a": "one"}, []).find(text)
    offsets = [offset for match in matches for offset in (match.start, match.end)]
    assert offsets == sorted(offsets) and all(text[match.start : match.end] == match.text for match in matches)
    new = neutralize(text, matches)
    assert all(new.count(word) == text.count(word) for word in ("hiring", "modern", "§", "İ", ","))
