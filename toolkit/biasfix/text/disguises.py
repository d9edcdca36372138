"""A sentence as the experts read it: without its addresses, and with mechanical disguises undone.

Packs are trained on this form, so a change here calls for a new training.
"""

import regex

from biasfix.text.links import without_addresses
from biasfix.text.normalization import normalize, visible

_LOOK_ALIKES = str.maketrans(
    "аеорсухіјѕԁһӏԛԝкмтпгьѵүАВЕКМНОРСТУХІЈЅԚԜҮ"  # Cyrillic
    "αεορικνυχτωηγϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹ"  # Greek
    "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢɑɡ",  # small capitals and phonetic letters
    "aeopcyxijsdhlqwkmtnrbvyABEKMHOPCTYXIJSQWY"  # Cyrillic
    "aeopikvuxtwnycjABEZHIKMNOPTYXC"  # Greek
    "abcdefghijklmnoprstuvwyzag",
)
_FOREIGN = regex.compile(f"[{''.join(map(chr, _LOOK_ALIKES))}]")
_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]+")
_LATIN = regex.compile(r"\p{Latin}")
_CYRILLIC_OR_GREEK = regex.compile(r"[\p{Cyrillic}\p{Greek}]")

_UNDERSCORES = regex.compile(r"(?<=[A-Za-z0-9])_++(?=[A-Za-z0-9])")
_HUMP = regex.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z0-9])(?=[A-Z][a-z])")
_CAMEL_CASE = regex.compile(r"#(?<![A-Za-z0-9]#)([A-Za-z][A-Za-z0-9']*+)|(?<![A-Za-z@])((?:[A-Z][a-z']++){3,}+)")
# Girls. Are. Bad. Or: girls.are.bad.at.it
_DOTTED_WORDS = regex.compile(
    r"(?<=^|[.!?:\"“] ?)(?:[A-Za-z'’]++\. ){2,}+[A-Za-z'’]++(?=[.!?\"”]|$)|(?:[A-Za-z'’]{2,}+\. ){3,}"
    r"|(?<![A-Za-z'’.])(?:[A-Za-z'’]++\.){3,}[A-Za-z'’]++"
)
_MAY_BE_DOTTED = regex.compile(r"\. ?[A-Za-z'’]++\.")
_LETTER = r"(?<![A-Za-z0-9]|[A-Za-z]['’])[A-Za-z]"
_GAP = r"([-._*/\\|~+·•]{1,3}+| [-.*/|·•] |\. | )"
_THREE_LETTERS = regex.compile(rf"{_LETTER}{_GAP}[A-Za-z]\1[A-Za-z](?![A-Za-z0-9])")
_ARTICLE = regex.compile(r"^a(?=wom|man$|girl|boy|wife|lady|fem|bitch|slut|whore|real)", regex.IGNORECASE)

_HAN_GAP = regex.compile(
    r"""(?:\#[^\#\s]{2,40}\#|\.{6}(?<=\p{Han}.{6})(?=\p{Han}))(*SKIP)(*FAIL)  # a #topic# and …… stay
    |(?<=\p{Han})(?:(?:[\s.*/\\|_~^+=\#&`•‧・-]|。{2,}+)++
        # An emoji can be a word, and a foreign name has a dot, so these go only inside 女人 or between every character.
        |(?P<sign>[·\p{So}]\ufe0f?)(?:(?<=[女男]..?)(?=[人生性孩])|(?=.(?P=sign))|(?<=[·\p{So}]\ufe0f?.[·\p{So}]\ufe0f?))
    )(?=\p{Han})""",
    regex.VERBOSE,
)


def experts_text(text: str) -> str:
    text = without_addresses(visible(text))
    if text.isascii():
        return normalize(_latin_words(text))
    return normalize(_HAN_GAP.sub("", _latin_words(latin_letters(text))))


def latin_letters(text: str) -> str:
    """Replace look-alikes with the Latin letters that they stand for. Russian and Greek words stay as they are."""
    if not _FOREIGN.search(text):
        return text
    mostly_latin = len(_LATIN.findall(text)) > len(_CYRILLIC_OR_GREEK.findall(text))

    def replace(word: regex.Match[str]) -> str:
        latin = word[0].translate(_LOOK_ALIKES)
        return latin if latin.isascii() and (mostly_latin or _LATIN.search(word[0])) else word[0]

    return _WORD.sub(replace, text)


def _latin_words(text: str) -> str:
    """Join letters that are spelled out, and part words that are joined."""
    # Two letters alone are ordinary ("am I a"). A space is tried last, so that "a w.o.m.a.n" keeps its article.
    for gap in sorted(set(_THREE_LETTERS.findall(text)), reverse=True):
        text = regex.sub(rf"{_LETTER}(?:({regex.escape(gap)})[A-Za-z])+(?![A-Za-z0-9])", _joined, text)
    if _MAY_BE_DOTTED.search(text):
        text = _DOTTED_WORDS.sub(lambda words: words[0].replace(".", " "), text)
    return _CAMEL_CASE.sub(_parted, _UNDERSCORES.sub(" ", text) if "_" in text else text)


def _joined(letters: regex.Match[str]) -> str:
    return _ARTICLE.sub(r"\g<0> ", letters[0].replace(letters[1], ""))


def _parted(joined: regex.Match[str]) -> str:
    return " " * bool(joined[1]) + _HUMP.sub(" ", joined[1] or joined[2])
