"""Cutting a sentence where a clause in another language starts, so that each part goes to its own experts."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from biasfix.text.disguises import latin_letters
from biasfix.text.grammar import common
from biasfix.text.language import (
    KANA,
    OTHER_LETTER,
    has_clause,
    is_chinese_clause,
    is_english_clause,
    is_pinyin,
    language,
    latin_words,
    without_foreign_tags,
)
from biasfix.text.links import mask_links
from biasfix.text.sentences import sentences
from biasfix.text.wrapping import CONTINUING

# A stretch of one script. Chinese may hold a borrowed word (这个PM太娘了).
_RUN = regex.compile(
    rf"""(?P<han>\p{{Han}}(?:(?:\P{{L}}*+|[A-Za-z]{{1,12}}+)\p{{Han}})*+)
    |(?P<latin>\p{{Latin}}(?:\P{{L}}*+\p{{Latin}})*+)
    |(?P<other>{OTHER_LETTER}(?:\P{{L}}*+{OTHER_LETTER})*+)""",
    regex.VERBOSE | regex.V1,
)
_GAP_END = regex.compile(r"(?r)[\s,，、;；:：!?…\p{Pe}\p{Pf}]")
_PAUSE = regex.compile("[,，;；!！?？]")
_NEEDS_PREDICATE = regex.compile(
    r"(?r)(?:[该該要是都很不就得能会會的太只也配像比把被和与與对對]|适合|適合|可以|必须|必須|天生|根本|永远|永遠"
    r"|[女男][人生性孩的们們子]?[们們子]?|[女男]司[机機]|老婆|妻子)$"
)
_CHINESE_SUBJECT = regex.compile("[我你他她这這那女男今昨]")
_CONJUNCTIONS = frozenset(["and", "but", "because", "although", "if", "that", "when", "while"])
_LOWER_CASE_WORDS = regex.compile(r"(?:\b[a-z]++ ){4}[a-z]")


def clauses(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, or of each part of one that has clauses in several languages."""
    spans = list(sentences(text))
    if "#" in text:  # beside a clause, tags in another language are passed over
        kept = [(start + a, start + b) for start, end in spans for a, b in without_foreign_tags(text[start:end])]
        if kept != spans and any(has_clause(text[start:end]) for start, end in kept):
            spans = kept
    for start, end in spans:
        sentence = text[start:end]
        for low, high in pairwise([0, *(() if sentence.isascii() else _cuts(sentence)), len(sentence)]):
            yield start + low, start + low + len(sentence[low:high].rstrip() or " ")


def _cuts(sentence: str) -> Iterator[int]:
    text = mask_links(latin_letters(sentence))
    runs = list(_RUN.finditer(text))
    if len(runs) < 2 or (KANA.search(text) and language(text) == "ja"):  # Japanese itself mixes scripts
        return
    found = [index for index, run in enumerate(runs) if _is_clause(run)]
    for first, second in pairwise(found):
        if (script := runs[second].lastgroup) != runs[first].lastgroup:
            # Of the places where that script starts, the one with the most spacing and punctuation is taken.
            pairs = pairwise(runs[first : second + 1])
            gaps = [(a.end(), b.start()) for a, b in pairs if b.lastgroup == script and not _is_one_clause(a, b)]
            if not gaps:
                continue
            low, high = max(reversed(gaps), key=lambda gap: len(_GAP_END.findall(text, *gap)))
            yield mark.end() if (mark := _GAP_END.search(text, low, high)) else low


def _is_one_clause(first: regex.Match[str], second: regex.Match[str]) -> bool:
    """Whether a clause starts in Chinese and goes on in English, or the reverse, so that neither half says it all."""
    if {first.lastgroup, second.lastgroup} != {"han", "latin"} or language(first["latin"] or second[0]) != "en":
        return False
    has_pause = bool(_PAUSE.search(first.string, first.end(), second.start()))
    if first["latin"]:
        last = latin_words(first[0])[-1].lower()
        if last in _CONJUNCTIONS or last in common("people"):  # I think that women 开车都不行
            is_unfinished = not _CHINESE_SUBJECT.match(second[0])
        else:
            is_unfinished = last in common("unfinished", "auxiliaries")
        return bool(CONTINUING.match(second[0])) or (is_unfinished and not has_pause)
    word, following, *_ = [*map(str.lower, latin_words(second[0])), ""]
    if word in common("auxiliaries"):  # unless it opens a question
        return following not in common("pronouns", "people")
    has_subject = word in common("people") or (word in ("all", "most", "real") and following in common("people"))
    is_unfinished = word in common("continuing") or bool(_NEEDS_PREDICATE.search(first[0]))
    return is_unfinished and not has_pause and not has_subject


def _is_clause(run: regex.Match[str]) -> bool:
    if run["han"]:
        return is_chinese_clause(run[0])
    if run["other"]:
        return sum(len(word) > 1 and not word.istitle() for word in run[0].split()) > 1 and bool(language(run[0]))
    words = latin_words(run[0])
    if is_english_clause(words):
        return True
    is_long = len(words) > 3 and not is_pinyin(words)
    return is_long and (language(run[0]) != "en" or bool(_LOWER_CASE_WORDS.search(run[0])))
