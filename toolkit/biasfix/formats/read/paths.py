"""From the names on a command line to files: folders are walked, and patterns expanded."""

import glob
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

from biasfix.core.errors import InputError
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import SUFFIXES, suffix_of

_HIDDEN = (".", "~$", "__MACOSX")


@dataclass(frozen=True)
class InputFile:
    path: Path
    relative: Path  # below the folder or the pattern that named it


def find_files(names: list[Path]) -> list[InputFile]:
    return [found for name in names for found in _expand(name)]


def _expand(name: Path) -> list[InputFile]:
    if name == STDIN or (name.exists() and not name.is_dir()):
        return [InputFile(name, Path(name.name))]
    if name.is_dir():
        root, paths = name, _walk(name)
    elif _is_pattern(str(name)):  # as a shell leaves it in quotes, and as Windows always does
        root = next(parent for parent in name.parents if not _is_pattern(str(parent)))
        matches = map(Path, glob.glob(str(name), recursive=True))  # noqa: PTH207
        paths = [path for path in matches if path.is_file() and not path.name.startswith("~$")]
    else:
        raise InputError(f"{name}: no such file; give a file, or pass the text itself with --text")
    if not paths:
        kinds = f"; it must hold {', '.join(SUFFIXES)} files" if name.is_dir() else "; check the pattern"
        raise InputError(f"{name}: no such file to read{kinds}, or pass the text itself with --text")
    return [InputFile(path, path.relative_to(root)) for path in sorted(paths)]


def _is_pattern(name: str) -> bool:
    return bool(re.search(r"[*?\[]", name))


def _unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}; give folders that can be read")


def _walk(folder: Path) -> list[Path]:
    """The files whose names tell their format, less hidden ones and Excel's lock files."""
    shown, seen = list[Path](), set[Path]()
    for root, folders, files in os.walk(folder, onerror=_unreadable, followlinks=True):
        if (real := Path(root).resolve()) in seen:  # a link back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        shown += [path for name in files if not name.startswith(_HIDDEN) and (path := Path(root, name)).is_file()]
    known = [path for path in shown if suffix_of(path) in SUFFIXES]
    if known and (left := sorted({*shown} - {*known})):
        message = "%s: left out %d files of other kinds, such as %s; a pattern such as '*%s' reads them"
        logging.getLogger("biasfix").warning(message, folder, len(left), left[0].name, left[0].suffix)
    return known
