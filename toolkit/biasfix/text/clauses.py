"""Cutting a sentence where a clause in another language starts, so that each part goes to its own experts."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from biasfix.text.disguises import latin_letters
from biasfix.text.grammar import common
from biasfix.text.language import (
    KANA,
    OTHER_LETTER,
    is_chinese_clause,
    is_english_clause,
    is_pinyin,
    language,
    latin_words,
)
from biasfix.text.links import mask_links
from biasfix.text.sentences import sentences

# A stretch of one script. Chinese may hold a borrowed word (这个PM太娘了).
_RUN = regex.compile(
    rf"""(?P<han>\p{{Han}}(?:(?:\P{{L}}*+|[A-Za-z]{{1,12}}+)\p{{Han}})*+)
    |(?P<latin>\p{{Latin}}(?:\P{{L}}*+\p{{Latin}})*+)
    |(?P<other>{OTHER_LETTER}(?:\P{{L}}*+{OTHER_LETTER})*+)""",
    regex.VERBOSE | regex.V1,
)
_GAP_END = regex.compile(r"(?r)[\s,，、;；:：!?…\p{Pe}\p{Pf}]")
_NEEDS_PREDICATE = regex.compile("[该該要是都很不就得能会會的太]$")
_LOWER_CASE_WORDS = regex.compile(r"(?:\b[a-z]++ ){4}[a-z]")


def clauses(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, or of each part of one that has clauses in several languages."""
    for start, end in sentences(text):
        sentence = text[start:end]
        for low, high in pairwise([0, *(() if sentence.isascii() else _cuts(sentence)), len(sentence)]):
            yield start + low, start + low + len(sentence[low:high].rstrip() or " ")


def _cuts(sentence: str) -> Iterator[int]:
    text = mask_links(latin_letters(sentence))
    runs = list(_RUN.finditer(text))
    if len(runs) < 2 or (KANA.search(text) and language(text) == "ja"):  # Japanese itself mixes scripts
        return
    found = [index for index, run in enumerate(runs) if _is_clause(run, runs[index - 1] if index else None)]
    for first, second in pairwise(found):
        if (script := runs[second].lastgroup) != runs[first].lastgroup:
            # Of the places where that script starts, the one with the most spacing and punctuation is taken.
            gaps = [(a.end(), b.start()) for a, b in pairwise(runs[first : second + 1]) if b.lastgroup == script]
            low, high = max(reversed(gaps), key=lambda gap: len(_GAP_END.findall(text, *gap)))
            yield mark.end() if (mark := _GAP_END.search(text, low, high)) else low


def _is_clause(run: regex.Match[str], before: regex.Match[str] | None) -> bool:
    if run["han"]:
        return is_chinese_clause(run[0])
    if run["other"]:
        return sum(len(word) > 1 and not word.istitle() for word in run[0].split()) > 1 and bool(language(run[0]))
    words = latin_words(run[0])
    if before and run.start() - before.end() < 2 and _NEEDS_PREDICATE.search(before[0]):  # 女人就该 stay at home
        return is_english_clause(words) and not common("people", "pronouns").isdisjoint(map(str.lower, words))
    if is_english_clause(words):
        return True
    is_long = len(words) > 3 and not is_pinyin(words)
    return is_long and (language(run[0]) != "en" or bool(_LOWER_CASE_WORDS.search(run[0])))
