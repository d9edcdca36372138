"""The entries of data/words/terms.toml, with their plurals and -woman forms."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import regex

from biasfix.text.swap.words import word_file


@dataclass(frozen=True, kw_only=True)
class Entry:
    term: str  # a title's singular
    neutral: str | None
    kind: Literal["titles", "hired", "phrases"]
    gender: str  # "men" or "women"
    when: str = ""
    unless: str = ""
    plural: bool = False  # a plural takes the place of a singular


@cache
def english_entries() -> dict[str, list[Entry]]:
    """The entries for each spelling, in the order in which they are tried."""
    entries = defaultdict(list)
    for spelling, entry in [*_phrases(), *_titles()]:
        entries[spelling].append(entry)
    return dict(entries)


@cache
def chinese_entries() -> dict[str, Entry]:
    return {
        term: Entry(term=term, neutral=neutral, kind="hired", gender=gender)
        for gender, titles in word_file("terms")["chinese"].items()
        for term, neutral in titles.items()
    }


def _phrases() -> Iterator[tuple[str, Entry]]:
    for phrase in word_file("terms")["phrases"]:
        options = {name: value for name, value in phrase.items() if name != "forms"}
        for name, part in word_file("terms")["parts"].items():
            options |= {key: options[key].replace(f"{{{name}}}", part) for key in ("when", "unless") if key in options}
        for term, neutral in phrase["forms"].items():
            yield term, Entry(term=term, neutral=neutral, kind="phrases", gender="men", **options)


def _titles() -> Iterator[tuple[str, Entry]]:
    for kind in ("titles", "hired"):
        for gender, titles in word_file("terms")[kind].items():
            for term, neutral in titles.items():
                entries = [Entry(term=term, neutral=neutral or None, kind=kind, gender=gender)]
                if gender == "men" and term.endswith("man"):  # "We need more congresswomen" means women
                    entries.append(replace(entries[0], term=term[:-3] + "woman", kind="hired", gender="women"))
                for entry in entries:
                    yield entry.term, entry
                    yield _plural(entry.term), replace(entry, neutral=_plural(neutral) if neutral else None)


def _plural(title: str) -> str:
    head, of, rest = title.partition(" of ")
    if head == "chairperson":
        return "chairpersons"
    for ending, plural in (("man", "men"), ("person", "people"), ("ss", "sses"), ("trix", "trices")):
        if head.endswith(ending):
            return head.removesuffix(ending) + plural + of + rest
    return regex.sub(r"(?<=[^aeiou])y$", "ie", head) + "s" + of + rest
