"""Putting a neutral form into an English sentence, with its case, article, verb and pronouns."""

import regex

from biasfix.core.records import Edit
from biasfix.text.grammar import common
from biasfix.text.swap.english import english_swaps
from biasfix.text.swap.words import Swap

_ARTICLE = r"(?i)(?<![\w'’-])(an?)\s+$"
_VOWEL_SOUND = r"(?i:(?!uni|us[eu]|uti|eu|one\b)[aeiou]|hour|honest|hono|heir)|[FHLMNRSX][A-Z]+\b"
_VERB = r"(?i)\s+(?:(?:\w+ly|always|never|often|still|also|now|first|alone|just)\s+)?([a-z]+(?:n['’]t)?)"
_IRREGULAR = {"is": "are", "was": "were", "has": "have", "does": "do", "goes": "go"}
_INVARIABLE = (
    r"\w+ed|\w+n't|can|cannot|could|may|might|must|shall|should|will|would|had|did|ate|began|built|came|drew|fought|"
    r"found|gave|grew|kept|knew|left|lost|made|met|ran|saw|slept|spent|spoke|thought|took|went|wore|became"
)
_SECOND_VERB = r"(?i)(?:,|\b(?:and|or|but|yet|then|who))\s+(?:\w+\s+)?\w*[^\Wsu]s\b"
_SUBJECT = r"(?i)(?:^\W*|[,;:]\s+|\b(?:that|when|as|how|why|because|since|but|and)\s+)\w*(?:[ -]age)?\s*$"
_OPENS_SENTENCE = r"(?i)\W*(?:every|each|any|an?|the|no)\s+(?:[\w-]+\s+)?"
# What lies between a term and a pronoun that stands for it. It starts with the term's verb, and has no aside.
_PREDICATE = (
    rf"(?:'s \w+)?(?: who)?(?: \w+ly| always| never| often)? (?:is|was|has|{_INVARIABLE}|ought|\w{{2,}}[^su]s)"
    r"(?: \w+(?:[-']\w+)*)* "
)
_OTHER_PERSON = (
    r"\b(?:(?:some|any|every)(?:one|body)|nobody|whoever|whom|father|mother|dad|mum|mom|god)\b|\w who\b"
    r"|(?:\b(?:an?|the|this|each|every|any|some|another|either|no|one|my|your|his|her|our|their|whose"
    r"|(?:that|what|which)(?! $| s?he ))|'s) (?!(?:own |whole |first |next |same )?\L<things> (?:$|\L<links> ))"
)
_NEW_SUBJECT = r"\b(?:and|but|or|so|yet|as|than|like) $"
_REPORTING = r"(?i) (?:\w+ly )?(?:says|said|adds|added|writes|wrote|argues|argued|claims|insists|orders|commands)\b"
# By the pronoun and its partner of the other gender, which tells "her book" from "ask her".
_THEY = {
    "men": {
        "he/she": "they",
        "him/her": "them",
        "his/her": "their",
        "his/hers": "theirs",
        "himself/herself": "themselves",
    },
    "women": {
        "she/he": "they",
        "her/him": "them",
        "her/his": "their",
        "hers/his": "theirs",
        "herself/himself": "themselves",
    },
}


def replacement(sentence: str, start: int, end: int, neutral: str) -> list[Edit]:
    """The edit of the term itself, and any that its article and possessive need."""
    old, before = sentence[start:end], sentence[:start]
    if old.isupper() and len(old) > 1:
        neutral = neutral.upper()
    elif old[0].isupper():
        in_heading = regex.search(r"\w", before) or regex.match(r" \p{Lu}", sentence[end:])
        capitalized = r"(?<!\S)(?!of )\w" if in_heading else r"^\w"
        neutral = regex.sub(capitalized, lambda letter: letter[0].upper(), neutral)
    edits = [Edit(start=start, end=end, new=neutral)]
    if article := regex.search(_ARTICLE, before):
        new = article[1][0] + ("N" if old.isupper() and article[1].isupper() else "n")
        new = new if regex.match(_VOWEL_SOUND, neutral.lower() if old.isupper() else neutral) else new[0]
        edits.insert(0, Edit(start=article.start(1), end=article.end(1), new=new))
    ends_in_s = [word.lower().endswith("s") for word in (old, neutral)]
    if ends_in_s == [False, True] and regex.match(r"['’][sS]\b", sentence[end:]):  # firemen's, firefighters'
        edits.append(Edit(start=end + 1, end=end + 2, new=""))
    return edits


def as_plural(sentence: str, start: int, end: int) -> list[Edit] | None:
    """The edits after a term that turns plural, or None if they are not certain."""
    verb: list[Edit] | None = []
    follows_its_verb = regex.search(r"(?i)\b(?:does|is|has|was)\s+\w+\s+$", sentence[:start])
    if follows_its_verb or regex.match(r"(?i),?\s+who\b", sentence[end:]):
        return None
    if regex.search(_SUBJECT, sentence[:start]) and not regex.match(r"['’]|\W*$", sentence[end:]):
        verb = _plural_verb(sentence, end)
    pronouns = _they(sentence, end, "men")
    if pronouns and not regex.fullmatch(r"(?i)\W*\w*(?:[ -]age)?\s*", sentence[:start]):  # Darwin says that…
        return None
    return None if verb is None or pronouns is None else verb + pronouns


def neutral_pronouns(sentence: str, start: int, end: int, gender: str) -> list[Edit]:
    """Turn "he" or "she" into "they", if the term opens the sentence and no name follows that they could stand for."""
    if not regex.fullmatch(_OPENS_SENTENCE, sentence[:start]) or regex.search(r" \p{Lu}\p{Ll}", sentence[end:]):
        return []
    return _they(sentence, end, gender) or []


def _they(sentence: str, position: int, gender: str) -> list[Edit] | None:
    edits = []
    swaps = [swap for swap in english_swaps(sentence) if swap.start >= position]
    for swap in swaps:
        old = sentence[swap.start : swap.end]
        new = _THEY[gender].get(f"{old}/{swap.new}".lower())
        verb = _plural_verb(sentence, swap.end) if new == "they" else []
        # "His or her", or another person whom a pronoun could stand for.
        if new is None or verb is None or not _stands_for_term(sentence, position, swap, new):
            return None if any(_is_pronoun(sentence[other.start : other.end]) for other in swaps) else []
        edits += [Edit(start=swap.start, end=swap.end, new=new.upper() if old.isupper() else new), *verb]
    return edits


def _stands_for_term(sentence: str, position: int, pronoun: Swap, new: str) -> bool:
    """Whether the pronoun can only mean the term that ends at `position`."""
    if regex.search(r"\p{Lu}\p{Ll}", sentence[position : pronoun.end]):  # a name
        return False
    between = regex.sub(r"\s+", " ", sentence[position : pronoun.start].lower().replace("’", "'"))
    links = common("unfinished", "auxiliaries") | {"before", "after", "until", "unless"}
    has_other = regex.search(_OTHER_PERSON, between, things=common("things"), links=links)
    if has_other or not regex.fullmatch(_PREDICATE, between):
        return False
    if new == "them":  # in "must obey him", it is someone else
        return bool(regex.search(r"\b(?:his|her) \w+ with $", between))
    is_other_subject = regex.search(_NEW_SUBJECT, between) or regex.match(_REPORTING, sentence, pos=pronoun.end)
    return new != "they" or not is_other_subject


def _is_pronoun(word: str) -> bool:
    return any(pair.startswith(f"{word.lower()}/") for pairs in _THEY.values() for pair in pairs)


def _plural_verb(sentence: str, position: int) -> list[Edit] | None:
    """The edit of the verb after a subject that turns plural, or None if it is not certain."""
    if not (match := regex.match(_VERB, sentence, pos=position)):
        return None
    verb = match[1].lower().replace("’", "'")
    stem = verb.removesuffix("n't")
    if stem in _IRREGULAR:
        if stem in ("is", "was") and regex.match(r"(?i)(?: not| \w+ly)? (?:an?|the) ", sentence[match.end() :]):
            return None  # the noun after it would have to change too
        new = _IRREGULAR[stem] + match[1][len(stem) :]
    elif regex.fullmatch(_INVARIABLE, verb):
        return []
    elif regex.fullmatch(r"\w{2,}[^su]s", verb):
        new = regex.sub(r"(?<=\w\w)ies$", "y", verb) if len(verb) > 4 else verb
        new = regex.sub(r"(?<=ss|sh|ch|x|zz)es$|s$", "", new, count=1)
    else:
        return None
    if regex.search(_SECOND_VERB, sentence[match.end() :]):
        return None
    return [Edit(start=match.start(1), end=match.end(1), new=new.upper() if match[1].isupper() else new)]
