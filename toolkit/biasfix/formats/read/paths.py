"""Finding input files: folders are searched, and patterns are expanded."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from biasfix.core.errors import InputError
from biasfix.core.progress import log
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import SUFFIXES, suffix_of

_HIDDEN = (".", "~$", "__MACOSX")


@dataclass(frozen=True)
class InputFile:
    path: Path
    relative: Path  # below the folder or the pattern that named it


def find_files(names: list[Path]) -> list[InputFile]:
    return [file for name in names for file in _expand(name)]


def _expand(name: Path) -> list[InputFile]:
    if name == STDIN or (name.exists() and not name.is_dir()):
        return [InputFile(name, Path(name.name))]
    if name.is_dir():
        root, paths = name, _walk(name)
    elif _is_pattern(str(name)):  # a shell does not expand a quoted pattern, and Windows expands none
        root = next(parent for parent in name.parents if not _is_pattern(str(parent)))
        matches = map(Path, glob.glob(str(name), recursive=True))  # noqa: PTH207
        paths = [path for path in matches if path.is_file() and not path.name.startswith("~$")]
    else:
        raise InputError(f"{name}: no such file", "check the path, or use --text if the command has it")
    if not paths:
        hint = f"it must hold {', '.join(SUFFIXES)} files" if name.is_dir() else "check the pattern"
        raise InputError(f"{name}: no such file to read", f"{hint}, or pass the text itself with --text")
    return [InputFile(path, path.relative_to(root)) for path in sorted(paths)]


def _is_pattern(name: str) -> bool:
    return bool(re.search(r"[*?\[]", name))


def _unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}", "pass folders that can be read")


def _walk(folder: Path) -> list[Path]:
    """The files with a known ending, without hidden files and Excel's lock files."""
    visible: list[Path] = []
    seen: set[Path] = set()
    for root, folders, files in os.walk(folder, onerror=_unreadable, followlinks=True):
        if (real := Path(root).resolve()) in seen:  # a link to a folder that was read already
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        visible += [path for name in files if not name.startswith(_HIDDEN) and (path := Path(root, name)).is_file()]
    known = [path for path in visible if suffix_of(path) in SUFFIXES]
    if known and (skipped := sorted({*visible} - {*known})):
        message = "%s: left out %d files of other kinds, such as %s; a pattern such as '*%s' reads them"
        log.warning(message, folder, len(skipped), skipped[0].name, skipped[0].suffix)
    return known
