"""A row of input, and what a writer must know to give it back as it came."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

MAX_TEXT = 1 << 20  # bytes of UTF-8
MAX_ROW = 8 * MAX_TEXT  # characters; JSON can spend six on one byte of text
MAX_DEPTH = 100


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"


SUFFIXES = {
    ".txt": Format.TEXT,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.JSON,
    ".csv": Format.CSV,
    ".tsv": Format.CSV,
}


@dataclass
class Source:
    name: str
    format: Format = Format.TEXT
    encoding: str = "utf-8"
    bom: bool = False
    delimiter: str = ","
    newline: str = "\n"
    header: dict[str, str] = field(default_factory=dict)  # a table's distinct field names, and their headings


@dataclass
class Row:
    source: Source
    number: int  # the line, or the position in a JSON array
    fields: dict[str, Any]
    text: str | None = None
    problem: str | None = None  # why the row cannot be judged, with the remedy
    ending: str = "\n"

    @property
    def place(self) -> str:
        return place(self.source, self.number)


def place(source: Source, number: int) -> str:
    return f"{source.name}, {'row' if source.format is Format.JSON else 'line'} {number}"
