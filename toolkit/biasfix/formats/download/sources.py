"""The list of public files, each pinned to a commit and to its git blob id."""

import csv
import hashlib
from dataclasses import dataclass
from pathlib import Path

from biasfix.core.files import shipped

DEFAULT_URL = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class PinnedFile:
    file: str  # where it goes, under its set's folder
    repository: str
    commit: str
    path: str
    blob: str


def sources() -> dict[str, list[PinnedFile]]:
    """The files of each set, by the set's name."""
    sets: dict[str, list[PinnedFile]] = {}
    with shipped("data/sources.tsv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            sets.setdefault(row.pop("set"), []).append(PinnedFile(**row))
    return sets


def blob_id(path: Path) -> str:
    with path.open("rb") as content:
        header = f"blob {path.stat().st_size}\0".encode()
        return hashlib.file_digest(content, lambda: hashlib.sha1(header)).hexdigest()
