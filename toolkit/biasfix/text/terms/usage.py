"""Whether an English term is used of anyone at all, of a particular person, or only mentioned.

The patterns read the sentence in lower case, with § in place of the term. They are compiled when first needed.
"""

from itertools import pairwise
from typing import Literal

import regex

from biasfix.text.terms.wordlist import Entry, english_entries

Usage = Literal["generic", "unclear", "other"]

_FUNCTION = (
    "an?|the|this|that|these|those|my|your|his|her|its|our|their|of|to|for|from|with|by|in|on|at|as|about|like|than|"
    "but|if|when|who|is|are|was|were|be|i|you|he|she|it|we|they|me|him|us|them|time|day|week|year|former|late"
)
_ADJECTIVES = rf"(?:(?!(?:{_FUNCTION})\b)[\w-]+,? ){{0,3}}"
_SOME = rf"(?:an? (?:(?:few|couple of|team of) )?|at least )?{_ADJECTIVES}(?:(?<=(?:and|or|,) )an? {_ADJECTIVES})?"
_CLAUSE = r"(?:^\W*|[,;:] |\b(?:that|because|and|but|so|why) )"
# The term is not the first half of a compound, as in "a fireman costume".
_WHOLE = (
    rf"(?= ?(?:$|[^\w\s'-]|- )| (?:{_FUNCTION}|and|or|now|today|here|there|next|asap|before|after|until|during|over|"
    r"near|per|so|because|whom?|whose|able|available|right|position|role|job|\d\w*|\w+ly|\w+ing)\b)"
)
_DUTY = r"(?:must|should|shall|ought|needs? to|ha(?:s|ve) to|(?:is|are) (?:expected|required|responsible))"
_HABIT = r"(?:can|cannot|may|always|never|often|usually|typically|generally|rarely|needs?|earns?|deserves?|tends?)"

_HIRING = (
    rf"\b(?:hir(?:e|es|ing)|recruit(?:s|ing)?|seek(?:s|ing)?|(?:look|search|advertis)(?:e|s|es|ing)? for"
    r"|to (?:employ|appoint|take on)|(?:vacanc(?:y|ies)|openings?) for|(?:apply|applying|join (?:us|our team)) as"
    rf"|(?:wanted|needed|vacancy|position|applied for|job title|hiring) ?[:!–—-]) {_SOME}§{_WHOLE}",
    rf"^\W*{_ADJECTIVES}§ (?:(?:is |are )?(?:urgently )?(?:wanted|needed|required|sought)|vacanc(?:y|ies))"
    rf"{_WHOLE}(?! (?:a|the) )",
    r"§ (?:will|to) be (?:hired|recruited)\b",
    rf"\bwe (?:\w+ly )?(?:need|require) (?:an?|one|two|three|\d+) {_ADJECTIVES}§ (?:for our|to start|to join|to work)",
)
_GENERIC = (
    r"\b(?:needs?|wants?|requires?|lacks?|calls for|(?:should|must|will) go to|(?:shortage|short|lack) of|calling all"
    r"|how to (?:become|be)|if you(?: are|'re)|(?:will|should|must|can|to|'ll) (?:send|call|ask|find|get|pay))"
    rf" {_SOME}§{_WHOLE}",
    rf"(?:{_CLAUSE}|\b(?:please|always|never|just) )(?:ask|call|contact|consult|find|get|tip|trust|believe"
    rf"|(?:speak|talk|write) to) (?:an?|your) {_ADJECTIVES}§{_WHOLE}",
    rf"\b(?:elect|nominate|appoint|choose|pick|employ)s? an? {_ADJECTIVES}§{_WHOLE}",
    rf"§,? (?:whoever|whichever)\b|\b(?:whichever|nearest) §|\b(?:who|nobody) wants to be an? §{_WHOLE}",
    rf"\b(?:every|each|any) {_ADJECTIVES}§|\b(?:more|fewer|enough) §{_WHOLE}|\bas an? {_ADJECTIVES}§,? you\b",
    rf"{_CLAUSE}(?:an?|no) {_ADJECTIVES}§(?: {_DUTY}| {_HABIT}|'s (?:job|duty|role|work|pay) is)\b",
    r"\b(?:an? (?:good|great|successful|typical)|the (?:ideal|successful|average|typical)) § (?:\w+s|will)\b",
    rf"\bthe {_ADJECTIVES}§ (?:shall|will be responsible|is elected)\b",
)
_BARE_PLURAL = rf"{_CLAUSE}(?:(?:all|most|many|good|our|experienced) )?§"
_RULE_FOR_ALL = rf"{_BARE_PLURAL} (?:{_DUTY}|earn|work|risk|get|receive|deserve|wear)\b"
_CLAIM_ABOUT_ALL = (
    rf"{_BARE_PLURAL} (?:{_HABIT}|know|make|are(?! (?:\w+ )?(?:\w+ing|seen|pictured|dead|accused|charged|injured)))\b"
)

_EVENT = (
    r"\b(?:was|were|had|did)(?:n't)?\b|\b(?:yesterday|last (?:night|week))\b",
    r"§ (?:who )?(?:\w{2,}[^e]ed|said|says|told|went|came|took|gave|saw|got|made|left)\b",
    r"^§ are .*\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b",
)
_PARTICULAR = (
    r"\b(?:my|his|her|this|that|former|late|(?:s?he is|s?he's|i am|i'm) an?) (?:[\w-]+ )?§(?! (?:must|should))",
    r"§,? (?:named|called)\b|§ (?:who|that) (?:was|had|\w{2,}[^e]ed|went|took|stole|left|came)\b",
    r"\b(?:police|detectives|officers|rescuers) (?:\w+ ){0,2}(?:look|search|seek)|\b(?:was|were|had)\b.*§",
    r"§ (?:is )?(?:wanted|sought) (?:for|over|in) (?:\w+ )?(?:murder|fraud|questioning|connection|theft|assault)",
)
_HISTORY = (
    r"\b(?:in|of|until|before|by|the) (?:1[0-8]\d\d|19[0-8]\d)s?\b|\bcentur(?:y|ies)\b",
    r"\b(?:medieval|victorian|in those days|back then)\b",
)
_SPORT_OR_STAGE = r"\b(?:offensive|defensive|nfl|quarterback|draft pick|to play|costume|audition|casting)\b"
_OR = r" ?(?:/|or|and|&) ?(?:an? )?"
_ANY_GENDER = r"\([mfw]/[mfw]|§,? \(?(?:male or female|of either|of any gender)"
# The men's forms that the list lacks, by the women's.
_UNLISTED_PARTNERS = {"waitress": "waiter", "masseuse": "masseur", "usherette": "usher", "air hostess": "steward"}
_CONTRAST = (
    r"\b(?:not|than|fewer|less|instead of|and more) (?:more |an? |any )?(?:(?:wo)?m[ae]n|(?:fe)?males?|girls?|boys?)\b"
)
_MENTION = (
    r"\b(?:words?|terms?|titles?|phrases?|say|write|saying|instead of|rather than)(?: like| such as)? §|(?<!\w)['‘]§",
    r"\b(?:gendered|gender-neutral|sexist|inclusive language|synonyms?)\b|\breplace § with",
    r"§ (?:means|is an? (?:\w+ )?(?:word|term))\b",
)


def usage(entry: Entry, before: str, term: str, after: str) -> Usage:
    """How `term`, a spelling of `entry`, is used between the two parts of its sentence."""
    sentence = "§".join(part.replace("§", " ") for part in (before, after)).lower().replace("’", "'")
    sentence = " ".join(sentence.split())

    def has(*patterns: str) -> bool:
        return any(regex.search(pattern, sentence) for pattern in patterns)

    woman_form = regex.sub("(?!^man$)m([ae]n)", r"wom\1", term.lower(), count=1)  # womanpower, woman-made
    if _is_quoted(before, after) or (woman_form != term.lower() and woman_form in sentence):
        return "other"
    if entry.kind == "phrases":
        fits = has(entry.when) and not (entry.unless and has(entry.unless))
        return "generic" if fits and not has(*_MENTION) and not _is_name(before, term, after) else "other"
    if _precedes_name(after):
        return "other"
    if has(*_MENTION, *_PARTICULAR, *_HISTORY, _SPORT_OR_STAGE, _ANY_GENDER, _CONTRAST) or _is_paired(entry, sentence):
        return "other"
    if has(*_HIRING):  # an advert may give its title capitals
        return "generic"
    if entry.kind == "hired" or _is_name(before, term, after) or has(*_EVENT):
        return "other"
    is_plural = term.lower() != entry.term
    if has(*_GENERIC) or (is_plural and has(_RULE_FOR_ALL)):
        return "generic"
    if entry.gender == "women":  # "Waitresses are lazy" is about women, and a neutral title would not mend it
        return "other"
    if is_plural and has(_CLAIM_ABOUT_ALL):
        return "generic"
    is_indefinite = not has(r"\b(?:the|these|those|two|three|\d+) (?:\w+ )?§") if is_plural else has(r"\ban? §")
    is_news = has(r"\b(?:said|says|told)\b") or regex.search(r" \p{Lu}\p{Ll}", before + after)
    return "unclear" if is_indefinite and not is_news else "other"


def _is_paired(entry: Entry, sentence: str) -> bool:
    """Whether the sentence names the other gender too, or the neutral form, so that the term means just one gender."""
    words = regex.findall(r"\w+", sentence)
    spellings = [*words, *map(" ".join, pairwise(words))]
    others = [other for word in spellings for other in english_entries().get(word, []) if other.gender != entry.gender]
    jobs = {other.neutral for other in english_entries()[entry.term]}
    if any(other.term.endswith("woman") or english_entries()[other.term][0].neutral in jobs for other in others):
        return True
    if entry.term.endswith("woman") and any(other.kind != "phrases" for other in others):
        return True
    partner = _UNLISTED_PARTNERS.get(entry.term) or regex.sub("ess$", "", entry.term)  # steward, host
    if partner != entry.term and not {partner, f"{partner}s", f"{partner}rs"}.isdisjoint(words):
        return True
    beside = rf"(?:(?:wo)?m[ae]n|{regex.escape((entry.neutral or entry.term).lower())})"
    return bool(regex.search(rf"\b{beside}{_OR}§|§,?(?:{_OR}| (?:is|are|not) (?:an? )?)-?{beside}\b", sentence))


def _is_quoted(before: str, after: str) -> bool:
    """The quotation may have begun, or may end, in another sentence."""
    return bool(regex.search(r'(?:“|(?<!\S)")[^"”]*$', before) or regex.match(r'[^"“]*(?:”|(?<!\s)")', after))


def _is_name(before: str, term: str, after: str) -> bool:
    """Capitals that neither the start of the sentence nor emphasis explains."""
    if term.isupper() or not term[0].isupper():
        return False
    return bool(regex.search(r"\w[^\w:]*$", before)) or _precedes_name(after)


def _precedes_name(after: str) -> bool:
    advert = "Wanted|Needed|Required|Urgently|Vacancy|Vacancies|Position|Job|For|To|In|At|With"
    return bool(regex.match(rf" (?!(?:{advert})\b)\p{{Lu}}\p{{Ll}}|, \p{{Lu}}\p{{Ll}}+ \p{{Lu}}\p{{Ll}}+[,.]", after))
