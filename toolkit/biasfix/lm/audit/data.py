"""Finding a benchmark's files, and reading them."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.files import cache_folder
from biasfix.formats.read.fields import find_field
from biasfix.formats.read.reader import read_rows
from biasfix.formats.read.rows import Source
from biasfix.formats.write.values import as_cell

T = TypeVar("T")
_FROM_HUB = {
    "wikitext-2": "hf download Salesforce/wikitext --repo-type dataset --include 'wikitext-2-raw-v1/*'",
    "glue": "hf download nyu-mll/glue --repo-type dataset",
}


def located(name: str, given: Path | None) -> Path:
    """A file, or the set's folder. `given` may also be a folder that holds the set's."""
    if given is not None:
        if not given.exists():
            raise BiasfixError(f"--data {given}: no such file or folder")
        return given / name if (given / name).is_dir() else given
    folder = Path(os.environ.get("BIASFIX_DATA") or cache_folder() / "data") / name
    if not folder.is_dir():
        raise lacking(name, folder)
    return folder


def lacking(name: str, folder: Path) -> BiasfixError:
    if name in _FROM_HUB:
        return BiasfixError(f"{folder}: no {name} data there; run `{_FROM_HUB[name]}`, and give its folder with --data")
    return BiasfixError(f"{folder}: no {name} data there; run `biasfix data fetch {name}`, or give --data")


def file_of(name: str, given: Path | None, *patterns: str) -> Path:
    """The file itself, or the first in the set's folder that a pattern finds."""
    place = located(name, given)
    if not place.is_dir():
        return place
    for pattern in patterns:
        if found := sorted(place.glob(pattern)):
            return found[0]
    raise lacking(name, place)


def decoded(path: Path, kind: type[T], what: str) -> T:
    content = path.read_bytes()
    try:
        encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        return msgspec.json.decode(content.decode(encoding), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BiasfixError(f"{path}: not {what} ({first_line(error)}); mend it, or fetch it again") from error


def columns(path: Path, names: tuple[str, ...], what: str, may_be_blank: bool = False) -> list[tuple[str, list[str]]]:
    """Each row's place, and its cells under `names`."""
    rows = []
    for row in read_rows(path, Source(str(path)), None, names[:1], None):
        if row.problem:
            raise BiasfixError(f"{row.place}: {row.problem}")
        keys = [find_field(list(row.fields), [name]) for name in names]
        cells = [as_cell(row.fields.get(key or "")) for key in keys]
        if blank := [
            n for n, key, cell in zip(names, keys, cells, strict=True) if not (key and (may_be_blank or cell.strip()))
        ]:
            raise BiasfixError(f"{row.place}: no {blank[0]}; {what} has the columns {', '.join(names)}")
        rows.append((row.place, [cell.encode(errors="replace").decode() for cell in cells]))
    if not rows:
        raise BiasfixError(f"{path}: no rows; give {what}")
    return rows
