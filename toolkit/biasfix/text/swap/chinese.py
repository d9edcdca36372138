"""Swaps in a Chinese sentence. Words are matched at jieba's word boundaries."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, pairwise

import regex

from biasfix.text.normalization import is_traditional, simplified, traditional
from biasfix.text.swap.words import FEMALE, MALE, Swap, partner_map, word_set, word_tuples
from biasfix.text.words import jieba_tokenizer

_LONGEST_WORD = 4  # characters in a listed word
_FEMALE_PRONOUNS = {"她": "他", "妳": "你"}
_SPOUSES = {"先生": "太太"}  # after 我 or 她的, it is a husband and not a title


@cache
def _partners() -> dict[str, tuple[str, int]]:
    return partner_map(word_tuples("zh", "pairs"))


@cache
def _patterns() -> tuple[regex.Pattern[str], ...]:
    """Phrases that never change; words such as 女医生; and gendered words inside longer ones, such as 刘先生."""
    fixed = regex.compile(r"(?<!\p{Han}(?=妈的))\L<phrases>", phrases=word_set("zh", "fixed"))  # 我妈的 is no curse
    prefixed = regex.compile(r"[男女]\p{Han}{0,3}?\L<endings>", endings=word_set("zh", "endings"))
    return fixed, prefixed, regex.compile(r"(?<![男女子儿妇])\L<words>", words=word_set("zh", "joined"))


def chinese_swaps(sentence: str) -> Iterator[Swap]:
    plain = simplified(sentence)
    plain = plain if len(plain) == len(sentence) else sentence
    plain = "".join(old if old in _FEMALE_PRONOUNS else new for old, new in zip(sentence, plain, strict=True))
    to_script: Callable[[str], str] = traditional if is_traditional(sentence) else str
    edges = [0, *accumulate(map(len, jieba_tokenizer().cut(plain, HMM=False)))]
    ends = set(edges)
    done = 0
    fixed_phrase, prefixed, joined = _patterns()
    phrases = (phrase.span() for phrase in fixed_phrase.finditer(plain))
    fixed = {index for span in phrases if ends.issuperset(span) for index in range(*span)}
    for start, end in pairwise(edges):
        if start < done or start in fixed:
            continue
        stops = (stop for stop in range(start + _LONGEST_WORD, start, -1) if stop in ends)
        if stop := next((stop for stop in stops if plain[start:stop] in _partners()), None):
            new, group = _partners()[plain[start:stop]]
            done = stop
            if plain[:start].endswith(("我", "你", "她", "我的", "你的", "她的")):
                new = _SPOUSES.get(plain[start:stop], new)
            yield Swap(start, stop, to_script(new), group)
        elif prefixed.fullmatch(plain, start, end):
            yield Swap(start, start + 1, *_partners()[plain[start]])
        elif end - start > 2 and (words := list(joined.finditer(plain, start, end))):
            for word in words:
                old = word[0] if word[0] in _partners() else word[0][0]
                new, group = _partners()[old]
                yield Swap(word.start(), word.start() + len(old), to_script(new), group)
        else:
            yield from _pronouns(plain, start, end)


def _pronouns(plain: str, start: int, end: int) -> Iterator[Swap]:
    """Swap pronouns inside a word, since jieba treats phrases such as 他们 and 对他来说 as one word."""
    word = plain[start:end]
    personal = word in word_set("zh", "personal")
    if word == "他人" and plain[end : end + 1] in ("很", "挺", "真", "呢") and not plain[:start][-1:].isalpha():
        personal = True  # 他人很好
    for index, character in enumerate(word, start):
        if character in _FEMALE_PRONOUNS:
            yield Swap(index, index + 1, _FEMALE_PRONOUNS[character], FEMALE)
        elif character == "他" and personal:
            yield Swap(index, index + 1, "她", MALE)
