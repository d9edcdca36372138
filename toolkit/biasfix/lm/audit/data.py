"""Finding a benchmark's files, and reading them."""

from pathlib import Path
from typing import TypeVar

import msgspec

from biasfix.core.errors import InputError, first_line
from biasfix.core.files import data_folder
from biasfix.formats.read.fields import find_field
from biasfix.formats.read.reader import read_rows, read_text
from biasfix.formats.read.rows import Source
from biasfix.formats.write.values import as_cell
from biasfix.text.surrogates import replace_surrogates

T = TypeVar("T")
Cells = tuple[str, list[str]]  # a row's place, for errors, and its cells
_HUB_COMMANDS = {
    "wikitext-2": 'hf download Salesforce/wikitext --repo-type dataset --include "wikitext-2-raw-v1/*"',
    "glue": "hf download nyu-mll/glue --repo-type dataset",
}


def locate(name: str, data: Path | None) -> Path:
    """The file or folder of the data set `name`. `data` may also be the parent of that folder."""
    if data is None:
        if not (folder := data_folder() / name).is_dir():
            raise missing_data(name, folder)
        return folder
    if not data.exists():
        raise InputError(f"--data {data}: no such file or folder", "check the path")
    return data / name if (data / name).is_dir() else data


def missing_data(name: str, path: Path) -> InputError:
    hint = f"run `biasfix data fetch {name}`, or pass --data"
    if name in _HUB_COMMANDS:
        hint = f"run `{_HUB_COMMANDS[name]}`, and pass its folder as --data"
    return InputError(f"{path}: no {name} data there", hint)


def find_file(name: str, data: Path | None, *patterns: str) -> Path:
    """`data` itself if it is a file, or else the first file in the data set's folder that matches a pattern."""
    path = locate(name, data)
    if not path.is_dir():
        return path
    for pattern in patterns:
        if matches := sorted(path.glob(pattern)):
            return matches[0]
    raise missing_data(name, path)


def read_json(path: Path, schema: type[T], description: str) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=schema)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not {description} ({first_line(error)})", "fix it, or fetch it again") from error


def read_columns(path: Path, columns: tuple[str, ...], description: str, allow_blank: bool = False) -> list[Cells]:
    rows = []
    for row in read_rows(path, Source(str(path)), None, columns[:1], None):
        if row.problem:
            raise InputError(f"{row.place}: {row.problem}")
        cells = []
        for column in columns:
            key = find_field(list(row.fields), [column])
            if not key or not ((cell := as_cell(row.fields[key])).strip() or allow_blank):
                raise InputError(f"{row.place}: no {column}", f"{description} has the columns {', '.join(columns)}")
            cells.append(replace_surrogates(cell))
        rows.append((row.place, cells))
    if not rows:
        raise InputError(f"{path}: no rows", f"pass {description}")
    return rows
