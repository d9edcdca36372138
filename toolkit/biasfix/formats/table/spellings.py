"""Cells of a column of categories that can be read in two ways: NA, and a value with a stray mark."""

import re
import unicodedata
from collections.abc import Sequence

import regex

from biasfix.formats.read.cells import verdict_of

NA_MEANINGS = ("missing", "value")
_CODE = re.compile(r"[a-z]{2}|anz|apac|emea|latam|mena", re.IGNORECASE)  # of a country, a language or a region
_NUMBER = re.compile(r"[-+<>\d.,\s]+")
_GENDERS = dict.fromkeys(("f", "female", "females", "女", "女性"), "female")
_GENDERS |= dict.fromkeys(("m", "male", "males", "男", "男性"), "male")
# Marks that change no meaning. Those of A+, <30, .5 and 1-2 are not among them.
_STRAY = regex.compile(r"""\p{Cf}|^['"“‘\s]+|(?<![.,;:。'"”’\s])[.,;:。'"”’\s]+$|(?<=\p{L})[-_\s]+(?=\p{L})""")


def meaning_of_na(others: Sequence[str]) -> str | None:
    """What NA is beside these values: North America or Namibia, R's missing value, or None if they do not tell."""
    if any(value.casefold() in (*_GENDERS, "man", "men") for value in others) or all(map(_is_quantity, others)):
        return "missing"
    return "value" if all(map(_CODE.fullmatch, others)) else None


def _is_quantity(text: str) -> bool:
    try:
        return bool(_NUMBER.fullmatch(text)) or verdict_of(text) is not None
    except ValueError:
        return False


def find_twins(values: Sequence[str]) -> tuple[int, int] | None:
    """The indexes of two values that are one category in two spellings, such as `female` and `female.`, or `F`."""
    seen: dict[str, int] = {}
    for index, value in enumerate(values):
        bare = _STRAY.sub("", unicodedata.normalize("NFKC", value).casefold()) or value
        key = _GENDERS.get(bare, bare)
        if seen.setdefault(key, index) != index:
            return seen[key], index
    return None
