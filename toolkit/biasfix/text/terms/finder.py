"""Finding the terms of the word list, and a policy's own, in one sentence."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import regex

from biasfix.core.records import Edit
from biasfix.text.edits import apply_edits
from biasfix.text.links import mask_links
from biasfix.text.normalization import is_traditional, simplified, traditional
from biasfix.text.terms import grammar
from biasfix.text.terms.usage import usage
from biasfix.text.terms.wordlist import Entry, chinese_entries, english_entries

_MAX_WORDS = 4  # in an entry of the word list
_WORD = regex.compile(r"[\p{Latin}\d_]+")
_SPELLING = str.maketrans("’‐‑", "'--")
_CHINESE_HIRING = regex.compile(r"(?:招聘|招募|招收|[诚誠急现現][招聘徵]|^招)[^，。,.！？的了过過]{0,6}")


@dataclass(frozen=True, kw_only=True)
class Match:
    """A term in a sentence. `edits` put its neutral form in, and are empty if it has none that fits."""

    start: int
    end: int
    text: str
    neutral: str | None = None
    edits: tuple[Edit, ...] = ()
    gender: str | None = None  # the one that the term names
    certain: bool = True  # whether the sentence shows that it is used of anyone at all
    silenced: bool = False


class TermFinder:
    """`added` maps further terms to their neutral forms. They match in any use, and before those of the word list."""

    def __init__(self, added: Mapping[str, str | None], silenced: Iterable[str], *, word_list: bool = True) -> None:
        self._added = {form: neutral for term, neutral in added.items() for form in _forms(term)}
        self._silenced = {form for term in silenced for form in _forms(term)}
        self._added_pattern, self._silenced_pattern = any_of(self._added), any_of(self._silenced)
        self._word_list = word_list

    def find(self, sentence: str) -> list[Match]:
        """The matches, in order and never overlapping."""
        matches = list(self._own(sentence))
        if self._word_list:
            for entry, match in [*_english(sentence), *_chinese(sentence)]:
                if not any(_overlap(match, other.start, other.end) for other in matches):
                    matches.append(replace(match, silenced=self._is_silenced(sentence, entry, match)))
        if not matches:
            return []
        masked = mask_links(sentence)
        outside_links = [match for match in matches if masked[match.start : match.end] == match.text]
        return sorted(outside_links, key=lambda match: match.start)

    def _own(self, sentence: str) -> Iterator[Match]:
        for found in self._added_pattern.finditer(sentence.translate(_SPELLING)) if self._added_pattern else ():
            yield _match(sentence, *found.span(), self._added.get(found[0].lower()))

    def _is_silenced(self, sentence: str, entry: Entry, match: Match) -> bool:
        phrases = self._silenced_pattern.finditer(sentence.translate(_SPELLING)) if self._silenced_pattern else ()
        return entry.term in self._silenced or any(_overlap(match, *phrase.span()) for phrase in phrases)


def neutralize(sentence: str, matches: Iterable[Match]) -> str:
    """The sentence with the matches' edits. Where an edit for grammar meets a term, the term's own edit is used."""
    matches = list(matches)
    edits = {
        edit.start: edit
        for match in matches
        for edit in match.edits
        if not any(_overlap(other, edit.start, edit.end) for other in matches if other is not match)
    }
    return apply_edits(sentence, [edits[start] for start in sorted(edits)])


def listed_titles(sentence: str) -> list[set[str]]:
    """For each job title in the sentence, however it is used: the title as written, and its neutral form."""
    return [
        {sentence[start:end], entry.neutral or entry.term}
        for start, end, entries in _spellings(sentence)
        for entry in entries
        if entry.kind == "titles"
    ]


def _spellings(sentence: str) -> Iterator[tuple[int, int, list[Entry]]]:
    """Each run of words that is in the list, longest first at each place."""
    if _first_words().isdisjoint(_WORD.findall(sentence.lower())):
        return
    words = list(_WORD.finditer(sentence))
    for index, first in enumerate(words):
        if first[0].lower() in _first_words():
            for last in reversed(words[index : index + _MAX_WORDS]):
                spelling = " ".join(sentence[first.start() : last.end()].lower().translate(_SPELLING).split())
                if entries := english_entries().get(spelling):
                    yield first.start(), last.end(), entries


@cache
def _first_words() -> frozenset[str]:
    return frozenset(_WORD.findall(spelling)[0] for spelling in english_entries())


def _english(sentence: str) -> Iterator[tuple[Entry, Match]]:
    for start, end, entries in _spellings(sentence):
        before, term, after = sentence[:start], sentence[start:end], sentence[end:]
        if before.endswith(("#", "@")) or regex.match(r"[-.]\w", after):  # a tag, a longer word or a file's name
            continue
        for entry in entries:
            if (use := usage(entry, before, term, after)) != "other":
                match = replace(
                    _match(sentence, start, end, entry.neutral), gender=entry.gender, certain=use == "generic"
                )
                yield entry, _with_agreement(sentence, entry, match)
                break


def _with_agreement(sentence: str, entry: Entry, match: Match) -> Match:
    if entry.plural:
        edits = grammar.as_plural(sentence, match.start, match.end)
    else:
        edits = grammar.neutral_pronouns(sentence, match.start, match.end, entry.gender) if match.certain else []
    return replace(match, edits=(*match.edits, *edits) if match.edits and edits is not None else ())


def _chinese(sentence: str) -> Iterator[tuple[Entry, Match]]:
    for hiring in _CHINESE_HIRING.finditer(sentence):
        for term, entry in chinese_entries().items():
            for form in {term, traditional(term)}:
                start = sentence.find(form, hiring.start(), hiring.end() + len(form))
                if start >= 0 and not regex.search(r"[“「《][^”」》]*$|曾|当年|當年|那时|那時|年代", sentence[:start]):
                    yield entry, replace(_match(sentence, start, start + len(form), entry.neutral), gender=entry.gender)


def _match(sentence: str, start: int, end: int, neutral: str | None) -> Match:
    if not neutral:
        return Match(start=start, end=end, text=sentence[start:end])
    edits = grammar.replacement(sentence, start, end, traditional(neutral) if is_traditional(sentence) else neutral)
    written = next(edit.new for edit in edits if edit.start == start)
    return Match(start=start, end=end, text=sentence[start:end], neutral=written, edits=tuple(edits))


def _overlap(match: Match, start: int, end: int) -> bool:
    return match.start < end and start < match.end


def _forms(term: str) -> set[str]:
    term = " ".join(term.lower().translate(_SPELLING).split())
    return {term, simplified(term), traditional(term)} - {""}


def any_of(terms: Collection[str]) -> regex.Pattern[str] | None:
    """A pattern that finds the terms anywhere but inside a word of Latin letters, or None if there are no terms."""
    edge = r"(?:(?<![\p{Latin}\d])|(?![\p{Latin}\d]))"
    return regex.compile(rf"{edge}\L<terms>{edge}", regex.IGNORECASE, terms=list(terms)) if terms else None
