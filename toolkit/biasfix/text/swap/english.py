"""Swaps in an English sentence."""

from collections.abc import Iterator
from functools import cache

import regex

from biasfix.text.swap.pronouns import her_owns, his_owns
from biasfix.text.swap.words import FEMALE, MALE, Swap, match_case, partner_map, word_file, word_set, word_tuples

_LETTER = r"[[\p{L}\p{M}\p{N}_\u00ad]--\p{Han}]"
_WORD = regex.compile(rf"(?i:ma['’]am)(?!{_LETTER})|{_LETTER}+", regex.V1)
# A quotation mark that opens is made curly, and a dash is told from a hyphen.
_TOKEN = regex.compile(r"""(?P<opens>(?<=\s)["'(](?=\w))|(?P<dash>(?<!\w)-|-(?!\w))|\w+(?:['’]\w+)?|\S""")
_NAME = regex.compile(r"\.? +\p{Lu}\p{Ll}")
_NEAR = 80  # characters that a rule looks at, on either side
_AHEAD = 6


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
    found = _TOKEN.finditer(text.replace("’", "'"))
    return ["“" if token["opens"] else "—" if token["dash"] else token[0] for token in found]


def english_swaps(sentence: str) -> Iterator[Swap]:
    fixed = {place for phrase in _fixed().finditer(sentence) for place in range(*phrase.span())}
    for found in _WORD.finditer(sentence):
        old, (start, end) = found[0], found.span()
        word = old.lower().replace("’", "'")
        if word not in _partners() or start in fixed:
            continue
        (new, group), rest = _partners()[word], sentence[end : end + _NEAR]
        *earlier, before = ["", *_tokens(sentence[max(0, start - _NEAR) : start])]
        after = [*map(str.lower, _tokens(rest)), *[""] * _AHEAD]
        if _means_otherwise(old, before, after, rest):
            continue
        if word == "her" and her_owns(
            before.lower(), after, "she" in map(str.lower, earlier[-2:]), bool(_NAME.match(rest))
        ):
            new = "his"
        elif word == "his" and his_owns(before, after):
            new = "her"
        elif word == "lady" and old[0].isupper() and _NAME.match(rest):
            new = "lord"
        elif word == "sir" and _NAME.match(rest) and rest[0] != ".":
            new = "dame"
        elif word == "ladies" and regex.match(r"['’] \w", rest) and not regex.search(r"(?<!\w)['‘]", sentence[:start]):
            new, end = f"{new}{rest[0]}s", end + 1
        elif word == "gentlemen" and regex.match(r"['’][sS]\b", rest):
            new, end = new + rest[0], end + 2
        yield Swap(start, end, match_case(new, old), group)


def _means_otherwise(old: str, before: str, after: list[str], rest: str) -> bool:
    """A verb, a unit, or part of a name."""
    word, named = old.lower(), bool(_NAME.match(rest))
    if word == "miss":
        return not (old == "Miss" and named and rest[0] != ".")
    if word == "ms":
        return before[-1:].isdigit() or not (old == "Ms" or regex.match(r"\. \w", rest))
    if word in ("man", "boy") and not before and after[0] in (",", "!"):
        return True
    if word == "grooms" and after[0] in ("the", "a", "an", "his", "her", "their", "my"):
        return True
    if word in ("man", "groom", "father", "mother") and before.lower() in ("to", "will", "must", "should", "please"):
        return after[0] in ("the", "a", "an", "his", "her", "their", "your")
    if word in word_set("en", "surnames") and old.istitle():
        return before.istitle() and before.lower() not in word_set("en", "closers") and not (named and rest[0] != ".")
    return False
