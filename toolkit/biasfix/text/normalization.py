"""Converting a sentence to the form that models read, and a rewrite back to the writer's script and case."""

import unicodedata
from difflib import SequenceMatcher
from functools import cache

import regex
from opencc import OpenCC

from biasfix.text.links import LINK

HAN = regex.compile(r"\p{Han}")
_INVISIBLE = regex.compile(r"\p{Cf}|[\p{Cc}--\s]", regex.V1)
_converter = cache(OpenCC)
_QUOTES = str.maketrans("“”‘’「」『』", "\"\"''\"\"''")


def _convert(text: str, name: str) -> str:
    return "\0".join(map(_converter(name).convert, text.split("\0")))  # OpenCC stops at a NUL


def is_traditional(text: str) -> bool:
    """Most of the characters that differ between the scripts must agree, so one stray character does not decide."""
    if not HAN.search(text):
        return False
    traditional, simple = (sum(map(str.__ne__, _convert(text, name), text)) for name in ("t2s", "s2t"))
    return traditional > 0 and traditional >= simple


def simplified(text: str) -> str:
    if not HAN.search(text) or (plain := _convert(text, "t2s")) == text:
        return text
    return _convert(text, "tw2s") if is_traditional(text) else plain  # Taiwan writes 著 for 着


def traditional(text: str) -> str:
    return _convert(text, "s2tw")


def visible(text: str) -> str:
    """Fold width and letter styles, and drop the characters that cannot be seen."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def normalize(text: str) -> str:
    """Fold away case, script, width and spacing, so that none of them can change a verdict."""
    return " ".join(simplified(visible(text)).lower().translate(_QUOTES).split())


def normalize_for_rewriter(text: str) -> str:
    """Convert to simplified characters, or to lower case if the text is all capitals."""
    return text.lower() if _is_all_capitals(text) else simplified(text)


def restore(rewritten: str, original: str) -> str:
    """Put a rewrite of `normalize_for_rewriter(original)` into the original's script and case."""
    plain = normalize_for_rewriter(original)
    if plain == original:
        return rewritten
    if _is_all_capitals(original):
        styled = rewritten.upper()
    elif not is_traditional(original):
        styled = rewritten
    else:
        regions = ("s2tw", "s2hk", "s2t")
        region = max(regions, key=lambda name: sum(map(str.__eq__, _convert(plain, name), original)))
        styled = _convert(rewritten, region)
    if len(plain) != len(original) or len(styled) != len(rewritten):
        return styled
    # Conversion is not one to one (台, 臺), so what the rewrite kept is copied from the original.
    steps = SequenceMatcher(None, plain, rewritten, autojunk=False).get_opcodes()
    return "".join(original[a:b] if kind == "equal" else styled[c:d] for kind, a, b, c, d in steps)


def _is_all_capitals(text: str) -> bool:
    return LINK.sub("", text).isupper() and not HAN.search(text)
