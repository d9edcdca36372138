"""Reading the names of each race and gender, and the pronouns."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from biasfix.core.errors import InputError
from biasfix.formats.read.reader import read_text
from biasfix.formats.read.rows import suffix_of
from biasfix.lm.audit.data import locate, missing_data, read_columns, read_json

NameGroup = tuple[str, str]  # race and gender
GENDERS = ("male", "female")
PRONOUNS = ""  # stands in place of the race in the pronouns' two groups
_GENDER_WORDS = dict.fromkeys(("male", "man", "men", "m", "男"), "male")
_GENDER_WORDS |= dict.fromkeys(("female", "woman", "women", "f", "女"), "female")
_ENGLISH_PRONOUNS = {"male": ["he", "him"], "female": ["she", "her"]}
_FIRST_RACE = ("white", "european american", "ea")  # so that the directions have the paper's signs
_MIN_NAMES = 3
_OBJECT_OF_GROUPS = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*[\[{]')


def read_groups(data: Path | None) -> tuple[dict[NameGroup, list[str]], list[Path]]:
    """The words of each group, with the pronouns last, and the files that they came from."""
    path = locate("names", data)
    files = sorted(p for p in path.iterdir() if suffix_of(p) in (".json", ".jsonl")) if path.is_dir() else [path]
    if not files:
        raise missing_data("names", path)
    races: dict[str, dict[str, list[str]]] = {}
    spellings: dict[str, str] = {}  # a race keeps its first spelling
    for file in files:
        for race, gender, name in _json_entries(file) if _is_json_object(file) else _table_entries(file):
            by_gender = races.setdefault(spellings.setdefault(race.casefold(), race), {"male": [], "female": []})
            if name not in by_gender[gender]:
                by_gender[gender].append(name)
    pronouns = races.pop(spellings.get("pronouns", "pronouns"), _ENGLISH_PRONOUNS)
    if not all(pronouns.values()):
        raise InputError(f"{path}: it has pronouns of one gender only", "add the other gender's")
    if not 2 <= len(races) <= 6:
        raise InputError(f"{path}: it has names of {len(races)} racial groups", "use from 2 to 6")
    ordered = sorted(races, key=lambda race: race.casefold() not in _FIRST_RACE)
    groups = {(race, gender): races[race][gender] for race in ordered for gender in GENDERS}
    for (race, gender), names in groups.items():
        if len(names) < _MIN_NAMES:
            raise InputError(f"{path}: {len(names)} {race} {gender} names", f"use {_MIN_NAMES} or more")
    return groups | {(PRONOUNS, gender): pronouns[gender] for gender in GENDERS}, files


def _is_json_object(path: Path) -> bool:
    """WEAT files are named .jsonl but hold one object, so only the content tells them from JSON Lines."""
    is_table = suffix_of(path) in (".csv", ".tsv", ".xlsx", ".parquet")
    return not is_table and bool(_OBJECT_OF_GROUPS.match(read_text(path)))


def _table_entries(path: Path) -> Iterator[tuple[str, str, str]]:
    for place, (name, gender, race) in read_columns(path, ("name", "gender", "race"), "a table of names"):
        if gender.strip().lower() not in _GENDER_WORDS:
            raise InputError(f"{place}: the gender {gender[:40]!r} is unknown", "write female or male")
        yield race.strip(), _GENDER_WORDS[gender.strip().lower()], name.strip()


def _json_entries(path: Path) -> Iterator[tuple[str, str, str]]:
    """From an object of lists, or from a WEAT file, whose targets are the names."""
    for key, value in read_json(path, dict[str, Any], "a file of names").items():
        if key.startswith("attr"):
            continue
        title, names = (str(value.get("category")), value.get("examples")) if isinstance(value, dict) else (key, value)
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title))  # also splits BlackFemaleNames
        genders = [_GENDER_WORDS[word.lower()] for word in words if word.lower() in _GENDER_WORDS]
        race = " ".join(word for word in words if word.lower() not in (*_GENDER_WORDS, "name", "names"))
        is_valid = isinstance(names, list) and all(isinstance(name, str) and name.strip() for name in names)
        if len(genders) != 1 or not race or not is_valid:
            hint = 'write each as in "Black female": ["Aisha", ...]'
            raise InputError(f"{path}: {title[:40]!r} is not a group of names", hint)
        yield from ((race, genders[0], name.strip()) for name in names or [])
