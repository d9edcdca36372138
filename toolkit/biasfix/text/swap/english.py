"""Swaps in an English sentence."""

from collections.abc import Iterator
from functools import cache

import regex

from biasfix.text.swap.pronouns import her_is_possessive, his_precedes_noun
from biasfix.text.swap.words import FEMALE, MALE, Swap, match_case, partner_map, word_file, word_set, word_tuples

_LETTER = r"[[\p{L}\p{M}\p{N}_\u00ad]--\p{Han}]"
_WORD = regex.compile(rf"(?i:ma['’]am)(?!{_LETTER})|{_LETTER}+", regex.V1)
# The groups pick out opening quotation marks and dashes, which are not closing marks and hyphens.
_TOKEN = regex.compile(r"""(?P<opens>(?<=\s)["'(](?=\w))|(?P<dash>(?<!\w)-|-(?!\w))|\w+(?:['’]\w+)?|\S""")
_NAME = regex.compile(r"\.? +\p{Lu}\p{Ll}")
_SPACE = regex.compile(r"[\t\p{Zs}]")  # web pages put a no-break space after a title
_NEAR = 80  # characters that a rule looks at, on either side
_AHEAD = 6  # tokens of padding, so that rules can look past the end


@cache
def _partners() -> dict[str, tuple[str, int]]:
    compounds = [
        [stem + male, stem + female]
        for stem in sorted(word_set("en", "stems"))
        for male, female in (("man", "woman"), ("men", "women"))
    ]
    pronouns = {"him": ("her", MALE), "his": ("hers", MALE), "her": ("him", FEMALE), "hers": ("his", FEMALE)}
    return partner_map([*word_tuples("en", "pairs"), *compounds]) | pronouns


@cache
def _fixed() -> regex.Pattern[str]:
    return regex.compile(r"(?<!\w)\L<phrases>\b", regex.IGNORECASE, phrases=word_file("en")["fixed"])


def _tokens(text: str) -> list[str]:
    tokens = _TOKEN.finditer(text.replace("’", "'"))
    return [{"opens": "“", "dash": "—"}.get(token.lastgroup or "", token[0]) for token in tokens]


def english_swaps(sentence: str) -> Iterator[Swap]:
    sentence = _SPACE.sub(" ", sentence)
    fixed = {index for phrase in _fixed().finditer(sentence) for index in range(*phrase.span())}
    for match in _WORD.finditer(sentence):
        old = match[0]
        start, end = match.span()
        word = old.lower().replace("’", "'")
        if word not in _partners() or start in fixed:
            continue
        new, group = _partners()[word]
        rest = sentence[end : end + _NEAR]
        before_name = bool(_NAME.match(rest))
        is_title = before_name and rest[0] != "."  # a name follows within the sentence
        *earlier, before = ["", *_tokens(sentence[max(0, start - _NEAR) : start])]
        after = [*map(str.lower, _tokens(rest)), *[""] * _AHEAD]
        if _has_other_meaning(old, before, after, rest, is_title):
            continue
        subject_is_she = "she" in map(str.lower, earlier[-2:])
        if word == "her" and her_is_possessive(before.lower(), after, subject_is_she, before_name):
            new = "his"
        elif word == "his" and his_precedes_noun(before, after):
            new = "her"
        elif word == "lady" and old[0].isupper() and before_name:
            new = "lord"
        elif word == "sir" and is_title:
            new = "dame"
        elif word == "ladies" and regex.match(r"['’] \w", rest) and not regex.search(r"(?<!\w)['‘]", sentence[:start]):
            new, end = f"{new}{rest[0]}s", end + 1
        elif word == "gentlemen" and regex.match(r"['’][sS]\b", rest):
            new, end = new + rest[0], end + 2
        yield Swap(start, end, match_case(new, old), group)


def _has_other_meaning(old: str, before: str, after: list[str], rest: str, is_title: bool) -> bool:
    """Whether the word is a verb, a unit, an exclamation or part of a name here."""
    word = old.lower()
    if word == "miss":
        return not (old == "Miss" and is_title)
    if word == "ms":
        return before[-1:].isdigit() or not (old == "Ms" or regex.match(r"\. \w", rest))
    if word in ("man", "boy") and not before and after[0] in (",", "!"):
        return True
    if word == "grooms" and after[0] in ("the", "a", "an", "his", "her", "their", "my"):
        return True
    if word in ("man", "groom", "father", "mother") and before.lower() in ("to", "will", "must", "should", "please"):
        return after[0] in ("the", "a", "an", "his", "her", "their", "your")
    if word in word_set("en", "surnames") and old.istitle():
        follows_name = before.istitle() and before.lower() not in word_set("en", "closers")
        return follows_name and not is_title
    return False
