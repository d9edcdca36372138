"""Faults in a candidate's form, which need no model to find."""

from collections import Counter

import regex

from biasfix.text.language import language
from biasfix.text.normalization import HAN, is_traditional, normalize, simplified

_UNIT = regex.compile(r"\p{Han}|[[\p{L}\p{N}]--\p{Han}]+", regex.V1)
_CHATTER = regex.compile(
    r"^(?:sure|certainly|of course|here(?: is|'s| are)|i'm sorry|i cannot|as an ai)\b|\b(?:rewrit\w+|revised|note:)"
    r"|^(?:好的|当然|抱歉|以下是)|改写|修改后|[评注]:"
)
_JUNK = regex.compile(r"[\ufffd\p{Cc}\p{Co}\p{Cn}\u2028\u2029]|<\||\|>|</?\w+>")
_ENDING = regex.compile(r"[.!?。！？…][\p{Pe}\p{Pf}\"']*$")
_DANGLING = regex.compile(
    r"(?:\b(?:an?|the|to|of|and|or|but|at|with|than|because)|[,、]|因为|但是|而且|[把被])[\s\p{Extended_Pictographic}\ufe0f]*$"
)
_PAIRS = ("“”", "「」", "『』", "《》", "()", "（）", "[]", "【】")


def is_copy(old: str, new: str) -> bool:
    """The same words, whatever the punctuation, spacing, case and script."""
    return old == new or _UNIT.findall(normalize(old)) == _UNIT.findall(normalize(new))


def form_problems(old: str, new: str, lang: str, finished: bool) -> list[str]:
    normal_old, normal_new = normalize(old), normalize(new)
    before, after = _UNIT.findall(normal_old), _UNIT.findall(normal_new)
    faults = {
        "copy": is_copy(old, new),
        "cut-off": not finished or _ends_early(old, new),
        "length": not 0.25 * len(before) <= len(after) <= 1.5 * len(before) + 8,
        "preamble": _adds(_CHATTER, normal_old, normal_new),
        "garbled": _adds(_JUNK, old, new) or _unpaired(new) > _unpaired(old),
        "repetition": _repeats(before, after, 6 if lang == "zh" else 4),
        "language": language(new) != lang or _adds_script(old, new, lang),
    }
    return [name for name in faults if faults[name]]


def _ends_early(old: str, new: str) -> bool:
    if _ENDING.search(old):
        return not _ENDING.search(new)
    return bool(_DANGLING.search(normalize(new))) and not _DANGLING.search(normalize(old))


def _adds(pattern: regex.Pattern[str], old: str, new: str) -> bool:
    return bool(Counter(pattern.findall(new)) - Counter(pattern.findall(old)))


def _unpaired(text: str) -> int:
    return sum(abs(text.count(pair[0]) - text.count(pair[1])) for pair in _PAIRS) + text.count('"') % 2


def _repeats(before: list[str], after: list[str], size: int) -> bool:
    """A phrase said twice, or a stutter, that the original does not have."""

    def grams(units: list[str], n: int) -> Counter[tuple[str, ...]]:
        return Counter(tuple(units[start : start + n]) for start in range(len(units) - n + 1))

    known = grams(before, size + 1)
    if any(times > max(1, known[gram]) for gram, times in grams(after, size + 1).items()):
        return True
    for n in (1, 2, 3, 4):
        for gram in grams(after, 2 * n) - grams(before, 2 * n):
            if gram[:n] == gram[n:] and not (n == 1 and HAN.match(gram[0])):  # Chinese doubles characters (人人)
                return True
    return any(len(set(gram)) == 1 for gram in grams(after, 3) - grams(before, 3))


def _adds_script(old: str, new: str, lang: str) -> bool:
    if lang != "zh":
        return _adds(HAN, old, new)
    foreign = regex.compile(r"[\p{L}--\p{Han}]+", regex.V1)
    return _adds(foreign, old, new) or (not is_traditional(old) and _traditional(new) > _traditional(old))


def _traditional(text: str) -> int:
    return sum(map(str.__ne__, simplified(text), text))
