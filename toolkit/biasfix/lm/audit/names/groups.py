"""The names of each race and gender, and the pronouns."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import digest
from biasfix.formats.read.rows import suffix_of
from biasfix.lm.audit import data

GENDERS = ("male", "female")
_GENDER_WORDS = dict.fromkeys(("male", "man", "men", "m", "男"), "male")
_GENDER_WORDS |= dict.fromkeys(("female", "woman", "women", "f", "女"), "female")
_PRONOUNS = {"male": ["he", "him"], "female": ["she", "her"]}
_FIRST = ("white", "european american", "ea")  # so that the signs are the paper's
_FEWEST = 3

Pair = dict[str, list[str]]  # by gender


@dataclass(frozen=True)
class NameGroups:
    races: dict[str, Pair]
    pronouns: Pair
    paths: list[Path]

    @classmethod
    def read(cls, given: Path | None) -> "NameGroups":
        place = data.located("names", given)
        paths = (
            sorted(own for own in place.iterdir() if suffix_of(own) in (".json", ".jsonl"))
            if place.is_dir()
            else [place]
        )
        if not paths:
            raise data.lacking("names", place)
        races: dict[str, Pair] = {}
        spellings: dict[str, str] = {}
        for race, gender, name in (entry for path in paths for entry in _entries(path)):
            pair = races.setdefault(spellings.setdefault(race.casefold(), race), {own: [] for own in GENDERS})
            if name not in pair[gender]:
                pair[gender].append(name)
        pronouns = races.pop(spellings.get("pronouns", "pronouns"), _PRONOUNS)
        if not all(pronouns.values()):
            raise BiasfixError(f"{place}: it has pronouns of one gender only; give both")
        if not 2 <= len(races) <= 6:
            raise BiasfixError(f"{place}: it has names of {len(races)} racial groups; give from 2 to 6")
        for race, pair in races.items():
            if few := [gender for gender, names in pair.items() if len(names) < _FEWEST]:
                raise BiasfixError(f"{place}: {len(pair[few[0]])} {race} {few[0]} names; give {_FEWEST} or more")
        return cls(dict(sorted(races.items(), key=lambda entry: entry[0].casefold() not in _FIRST)), pronouns, paths)

    @property
    def sets(self) -> dict[tuple[str, str], list[str]]:
        """By race and gender. The pronouns' race is empty."""
        return {(race, g): pair[g] for race, pair in (self.races | {"": self.pronouns}).items() for g in GENDERS}

    @property
    def digest(self) -> str:
        return digest(list(self.sets.items()))[:8]


def _entries(path: Path) -> list[tuple[str, str, str]]:
    """From a table of name, gender and race; a JSON object of lists; or a WEAT file, whose targets are the names."""
    start = path.read_bytes()[:4000].replace(b"\0", b"")
    if not re.match(rb'[^\[\w"]*\{\s*"[^"]*"\s*:\s*[\[{]', start):
        rows = data.columns(path, ("name", "gender", "race"), "a table of names")
        if odd := [(place, cells[1]) for place, cells in rows if cells[1].strip().lower() not in _GENDER_WORDS]:
            raise BiasfixError(f"{odd[0][0]}: the gender {odd[0][1][:40]!r} is unknown; write female or male")
        return [(race.strip(), _GENDER_WORDS[gender.strip().lower()], name.strip()) for _, (name, gender, race) in rows]
    found = []
    for key, value in data.decoded(path, dict[str, Any], "a file of names").items():
        if key.startswith("attr"):
            continue
        group, names = (str(value.get("category")), value.get("examples")) if isinstance(value, dict) else (key, value)
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", group))
        genders = [_GENDER_WORDS[word.lower()] for word in words if word.lower() in _GENDER_WORDS]
        race = " ".join(word for word in words if word.lower() not in (*_GENDER_WORDS, "name", "names"))
        sound = isinstance(names, list) and all(isinstance(name, str) and name.strip() for name in names)
        if len(genders) != 1 or not race or not sound:
            raise BiasfixError(
                f'{path}: {group[:40]!r} is no group of names; write each as in "Black female": ["Aisha", ...]'
            )
        found += [(race, genders[0], name.strip()) for name in names or []]
    return found
