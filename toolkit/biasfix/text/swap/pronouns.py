"""Whether "her" and "his" come before a noun, judged by the words around them. All words are in lower case."""

from biasfix.text.swap.words import word_set

_POSSESSIVES = ("my", "your", "his", "her", "our", "their")
_OPENING = ("“", "‘", "$", "£", "€", "#")
_NOUNS_OR_VERBS = ("head", "move", "work", "escape", "return", "pick", "start", "turn", "drink", "chair")


def _in_list(word: str, key: str) -> bool:
    return word in word_set("en", key)


def _ends_phrase(after: list[str]) -> bool:
    """Whether these words cannot continue a noun phrase."""
    word, *rest = after or [""]
    if not word[:1].isalnum():
        return word not in _OPENING
    if rest[:1] == ["-"]:  # her in-laws
        return False
    adverb = word.endswith("ly") and not _in_list(word, "nouns_in_ly")
    return _in_list(word, "closers") or ((adverb or _in_list(word, "modifiers")) and _ends_phrase(rest))


def _is_paired(after: list[str]) -> bool:
    """As in "his or her book"."""
    return after[0] in ("or", "/", "and") and after[1] in _POSSESSIVES and not _ends_phrase(after[2:])


def _opens_with_a_noun(before: str, after: list[str]) -> bool:
    """As in "His down payment", at the start of a sentence."""
    return not before and after[0] in ("down", "just", "off", "on", "out")


def his_precedes_noun(before: str, after: list[str]) -> bool:
    return _is_paired(after) or not _ends_phrase(after) or _opens_with_a_noun(before, after)


def her_is_possessive(before: str, after: list[str], subject_is_she: bool, before_name: bool) -> bool:
    """`before` is the previous token, and `after` the next ones. `before_name` means that the next is capitalised."""
    word, rest = after[0], after[1:]
    if _is_paired(after):
        return word != "and" or (after[1] != "her" and not before.isalpha())
    if _ends_phrase(after):
        return _opens_with_a_noun(before, after)
    if rest[0] == "-" or not before.isalpha():
        return True
    if word in ("every", "last", "next", "one") and _in_list(rest[0], "times"):
        return word == "last" and _in_list(before, "prepositions") and rest[0] not in ("night", "week")
    if (word.isdigit() or _in_list(word, "numbers")) and (rest[0] == "times" or rest[1] in ("ago", "later", "earlier")):
        return False
    if word in ("back", "home"):
        return not _in_list(before, "moving")
    if _in_list(word, "verbs") or (word, rest[0]) in (("right", "now"), ("right", "away")):
        return False
    if _is_past_tense(word) and (_ends_phrase(rest) or rest[0] in ("her", "him")):  # the woman next to her smiled
        return False
    if _in_list(before, "prepositions"):
        return True
    if _in_list(before, "causing") and _is_complement(before, word, rest):
        return subject_is_she and word in _NOUNS_OR_VERBS
    if before_name and before.startswith(("call", "name")):
        return False
    return not _in_list(before, "giving") or _owns_object(after, subject_is_she)


def _is_past_tense(word: str) -> bool:
    nouns = ("beloved", "intended", "betrothed", "hundred")
    return len(word) > 4 and word.endswith("ed") and not word.endswith("eed") and word not in nouns


def _is_complement(verb: str, word: str, rest: list[str]) -> bool:
    """As in "let her go" and "made her happy"."""
    if verb.startswith(("let", "help", "hear", "watch")) and rest[0] in ("the", "a", "an", *_POSSESSIVES):
        return _in_list(word, "complements") or _in_list(word, "actions")
    if word in ("more", "less", "very"):
        return _ends_phrase(rest[1:])
    participle = len(word) > 5 and word.endswith(("ing", "ed")) and word not in ("wedding", "training", "calling")
    is_last = _ends_phrase(rest) or rest[0] == "home" or rest[0].endswith("ing")
    return is_last and (participle or _in_list(word, "complements"))


def _is_usually_owned(word: str) -> bool:
    return _in_list(word, "owned") or any(word in entry.split("/") for entry in word_set("en", "pairs"))


def _owns_object(after: list[str], subject_is_she: bool) -> bool:
    """After a verb such as "give": in "her dog a bone" and "her keys to Sam", the verb's other object follows."""
    length = next((count for count in range(1, 4) if _ends_phrase(after[count:])), 3)
    phrase, beyond = after[:length], after[length]
    if after[0] in ("permission", "advice", "access", "time", "money") and beyond == "to":
        return False
    if subject_is_she or any(map(_is_usually_owned, phrase)) or beyond in ("to", "a", "an", "the", "that"):
        return True
    plural = phrase[-1].endswith("s") and not phrase[-1].endswith(("ss", "'s"))
    return not (plural or not phrase[0][0].isalpha() or any(_in_list(w, "uncounted") for w in phrase))
