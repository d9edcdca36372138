"""Whether "her" and "his" stand before a noun, told from the words around them. All words come in lower case."""

from biasfix.text.swap.words import word_set

_POSSESSIVES = ("my", "your", "his", "her", "our", "their")
_OPENING = ("“", "‘", "$", "£", "€", "#")


def _among(word: str, key: str) -> bool:
    return word in word_set("en", key)


def _closes(after: list[str]) -> bool:
    """Whether no noun phrase goes on with these words."""
    word, *rest = after or [""]
    if not word[:1].isalnum():
        return word not in _OPENING
    if rest[:1] == ["-"]:  # her in-laws
        return False
    adverb = word.endswith("ly") and not _among(word, "nouns_in_ly")
    return _among(word, "closers") or ((adverb or _among(word, "modifiers")) and _closes(rest))


def _is_paired(after: list[str]) -> bool:
    """As in "his or her book"."""
    return after[0] in ("or", "/", "and") and after[1] in _POSSESSIVES and not _closes(after[2:])


def _opens_with_a_noun(before: str, after: list[str]) -> bool:
    """As in "His down payment", at the start of a sentence."""
    return not before and after[0] in ("down", "just", "off", "on", "out")


def his_owns(before: str, after: list[str]) -> bool:
    return _is_paired(after) or not _closes(after) or _opens_with_a_noun(before, after)


def her_owns(before: str, after: list[str], she_acts: bool, named: bool) -> bool:
    """`she_acts` if the verb's subject is "she", and `named` if a capitalised word comes next."""
    word, rest = after[0], after[1:]
    if _is_paired(after):
        return word != "and" or (after[1] != "her" and not before.isalpha())
    if _closes(after):
        return _opens_with_a_noun(before, after)
    if rest[0] == "-" or not before.isalpha():
        return True
    if word in ("every", "last", "next", "one") and _among(rest[0], "times"):
        return word == "last" and _among(before, "prepositions") and rest[0] not in ("night", "week")
    if (word.isdigit() or _among(word, "numbers")) and (rest[0] == "times" or rest[1] in ("ago", "later", "earlier")):
        return False
    if word in ("back", "home"):
        return not _among(before, "moving")
    if _among(word, "verbs") or (word, rest[0]) in (("right", "now"), ("right", "away")):
        return False
    if _is_past(word) and (_closes(rest) or rest[0] in ("her", "him")):  # the woman next to her smiled
        return False
    if _among(before, "prepositions"):
        return True
    if _among(before, "causing") and _is_complement(before, word, rest):
        return she_acts and word in (
            "head",
            "move",
            "work",
            "escape",
            "return",
            "pick",
            "start",
            "turn",
            "drink",
            "chair",
        )
    if named and before.startswith(("call", "name")):
        return False
    return not _among(before, "giving") or _is_own(after, she_acts)


def _is_past(word: str) -> bool:
    nouns = ("beloved", "intended", "betrothed", "hundred")
    return len(word) > 4 and word.endswith("ed") and not word.endswith("eed") and word not in nouns


def _is_complement(verb: str, word: str, rest: list[str]) -> bool:
    if verb.startswith(("let", "help", "hear", "watch")) and rest[0] in ("the", "a", "an", *_POSSESSIVES):
        return _among(word, "complements") or _among(word, "actions")
    if word in ("more", "less", "very"):
        return _closes(rest[1:])
    participle = len(word) > 5 and word.endswith(("ing", "ed")) and word not in ("wedding", "training", "calling")
    return (participle or _among(word, "complements")) and (
        _closes(rest) or rest[0] == "home" or rest[0].endswith("ing")
    )


def _is_theirs(word: str) -> bool:
    return _among(word, "owned") or any(word in entry.split("/") for entry in word_set("en", "pairs"))


def _is_own(after: list[str], she_acts: bool) -> bool:
    """After a verb such as "give": in "her dog a bone" and "her keys to Sam", the verb's other object follows."""
    length = next((count for count in range(1, 4) if _closes(after[count:])), 3)
    phrase, beyond = after[:length], after[length]
    if after[0] in ("permission", "advice", "access", "time", "money") and beyond == "to":
        return False
    if she_acts or any(map(_is_theirs, phrase)) or beyond in ("to", "a", "an", "the", "that"):
        return True
    plural = phrase[-1].endswith("s") and not phrase[-1].endswith(("ss", "'s"))
    return not (plural or not phrase[0][0].isalpha() or any(_among(w, "uncounted") for w in phrase))
