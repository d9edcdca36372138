"""Whether "her" and "his" stand before a noun, told from the words around them. All words come in lower case."""

from biasfix.swapping.words import listed

_POSSESSIVES = ("my", "your", "his", "her", "our", "their")
_OPENING = ("“", "‘", "$", "£", "€", "#")


def _among(word: str, key: str) -> bool:
    return word in listed("en", key)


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


def his_owns(after: list[str]) -> bool:
    return _is_paired(after) or not _closes(after)


def her_owns(before: str, after: list[str]) -> bool:
    word, rest = after[0], after[1:]
    if _is_paired(after):
        return word != "and" or (after[1] != "her" and not before.isalpha())
    if _closes(after):
        return False
    if rest[0] == "-" or not before.isalpha():
        return True
    if word in ("every", "last", "next", "one") and _among(rest[0], "times"):
        return word == "last" and _among(before, "prepositions") and rest[0] not in ("night", "week")
    if word in ("back", "home"):
        return not _among(before, "moving")
    if _among(word, "verbs") or (word, rest[0]) in (("right", "now"), ("right", "away")):
        return False
    if _among(before, "prepositions"):
        return True
    if _among(before, "causing") and _is_complement(word, rest):
        return False
    return not _among(before, "giving") or _is_own(after)


def _is_complement(word: str, rest: list[str]) -> bool:
    if word in ("more", "less", "very"):
        return _closes(rest[1:])
    participle = len(word) > 5 and word.endswith(("ing", "ed")) and word not in ("wedding", "training", "calling")
    return (participle or _among(word, "complements")) and _closes(rest)


def _is_own(after: list[str]) -> bool:
    """After a verb such as "give": in "her dog a bone" and "her keys to Sam", the verb's other object follows."""
    length = next((count for count in range(1, 4) if _closes(after[count:])), 3)
    phrase, beyond = after[:length], after[length]
    kin = any(word in entry.split("/") for entry in listed("en", "pairs") for word in phrase)
    if after[0] in ("permission", "advice", "access", "time", "money") and beyond == "to":
        return False
    return kin or any(_among(word, "owned") for word in phrase) or beyond in ("to", "a", "an", "the", "that")
