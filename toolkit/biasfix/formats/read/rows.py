"""A row of input, and what a writer must know to write it back in the same form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import Any

from biasfix.core.errors import InputError
from biasfix.core.progress import log
from biasfix.formats.read.sheet_layout import SheetLayout


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"
    PARQUET = "parquet"


DELIMITED = (Format.CSV, Format.TSV)
TABLES = (*DELIMITED, Format.XLSX, Format.PARQUET)
MARKDOWN, HTML = (".md", ".markdown"), (".html", ".htm")
SUFFIXES = {
    **dict.fromkeys((".txt", *MARKDOWN, *HTML), Format.TEXT),
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.JSON,
    ".csv": Format.CSV,
    ".tsv": Format.TSV,
    ".xlsx": Format.XLSX,
    ".parquet": Format.PARQUET,
}
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}


def suffix_of(path: PurePath) -> str:
    """The ending that tells the format: .csv for a.CSV.gz."""
    return (PurePath(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


@dataclass
class Source:
    """One input file or stream."""

    name: str
    # The caller sets these.
    sheet: str | None = None
    separator: str | None = None
    quiet: bool = False
    paragraphs: bool | None = None  # whether the text is wrapped prose; None leaves it to the file's name
    field_option: str = "--field"  # the option that chose the field to look for; errors name it
    field_named_in: tuple[str, ...] = ()  # fields whose value, if it names a field, says where a row's text is
    keeps_empty_records: bool = False  # such as ",,", so that a job's output lines up with its input
    partition: dict[str, str | None] = field(default_factory=dict)  # Parquet columns that its folders' names hold
    # The reader fills these in.
    format: Format = Format.TEXT
    encoding: str = "utf-8"
    bom: bool = False
    delimiter: str = ","
    newline: str = "\n"
    header: dict[str, str] = field(default_factory=dict)  # each column's unique field name, and its heading
    schema: Any = None  # a Parquet file's Arrow schema
    compression: str = ""  # a Parquet file's codec
    layout: SheetLayout | None = None
    unread: list[str] = field(default_factory=list)  # parts that may hold texts, and that the user did not leave out

    def note(self, message: str) -> None:
        """Tell the user of a choice that was made for them."""
        if not self.quiet:
            log.warning("%s: %s", self.name, message)

    def leave_unread(self, part: str, remedy: str) -> None:
        self.unread.append(f"{part} of {self.name}")
        self.note(f"did not read {part}; {remedy}")


@dataclass
class Row:
    source: Source
    number: int  # the line, or the position in a JSON array, a sheet or a Parquet file
    fields: dict[str, Any]
    text: str | None = None
    problem: str | None = None  # why the row cannot be judged, with the remedy
    ending: str = "\n"
    open_block: str = ""  # the code block that earlier lines of a document left open, or PARAGRAPH
    field_name: str | None = None  # the field that has the text
    lacks_field: bool = False
    other_texts: Sequence["Row"] = ()  # with several --field, a copy of the row for each but the first
    progress: float = 0.0  # about how much of the input has been read, from 0 to 1
    styles: dict[str, str] | None = None  # a sheet's number formats
    links: dict[str, str] | None = None  # a sheet's hyperlinks
    arrow: Any = None  # a Parquet row as a batch of one, whose types Python's values cannot all hold

    @property
    def parts(self) -> list["Row"]:
        """The row once for each of its texts."""
        return [self, *self.other_texts]

    @property
    def place(self) -> str:
        return place(self.source, self.number)


def place(source: Source, number: int) -> str:
    unit = "row" if source.format in (Format.JSON, Format.XLSX, Format.PARQUET) else "line"
    return f"{source.name}, {unit} {number}"


def too_long(subject: str) -> InputError:
    """The error for a row over the size limit. `subject` starts the message, as in "a.csv, line 3:"."""
    return InputError(f"{subject} longer than the limit of 1 MB", "split it into shorter rows")
