"""Finding input files: folders are searched, and patterns are expanded."""

import glob
import os
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from biasfix.core.errors import InputError
from biasfix.core.progress import log
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import SUFFIXES, suffix_of

_HIDDEN = (".", "~$", "__MACOSX")
# The endings of media, fonts and programs, and Spark's own files. A file of any other kind may be a document.
_NOT_DOCUMENTS = frozenset(
    """avif bmp gif heic ico jpeg jpg png psd svg tif tiff webp aac flac m4a mp3 ogg opus wav avi m4v mkv mov mp4 webm
    eot otf ttf woff woff2 bat c cpp css dll exe go h java js lock map py pyc rs scss sh so ts crc _metadata
    _common_metadata""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class InputFile:
    path: Path
    relative: Path  # below the folder or the pattern that named it


def find_files(names: list[Path]) -> tuple[list[InputFile], list[Path]]:
    """The files to read, and those in the folders that may hold text but cannot be read."""
    skipped: list[Path] = []
    files = [file for name in names for file in _expand(name, skipped)]
    if skipped := sorted({*skipped} - {file.path for file in files}):
        first = min(skipped, key=lambda path: not _may_hold_text(path))
        message = (
            "left out %d that cannot be read or are of another kind, such as %s; name a file to read it as plain text"
        )
        log.warning(message, len(skipped), first)
    return files, list(filter(_may_hold_text, skipped))


def _expand(name: Path, skipped: list[Path]) -> list[InputFile]:
    if name == STDIN or (name.exists() and not name.is_dir()):
        return [InputFile(name, Path(name.name))]
    paths: list[Path] = []
    if name.is_dir():
        root = name
        for path in _walk(name):
            (paths if suffix_of(path) in SUFFIXES and path.is_file() else skipped).append(path)
    elif _is_pattern(str(name)):  # a shell does not expand a quoted pattern, and Windows expands none
        root = next(parent for parent in name.parents if not _is_pattern(str(parent)))
        for parent in takewhile(root.__ne__, name.parents):  # glob passes over a folder that it cannot read
            skipped += (path for path in _matches(f"{parent}/") if not os.access(path, os.R_OK | os.X_OK))
        matches = [path for path in _matches(str(name)) if not path.is_dir() and not path.name.startswith("~$")]
        paths = list(filter(Path.is_file, matches))
        skipped += {*matches} - {*paths}
    else:
        raise InputError(f"{name}: no such file", "check the path, or use --text if the command has it")
    if not paths:
        hint = f"it must hold {', '.join(SUFFIXES)} files" if name.is_dir() else "check the pattern"
        raise InputError(f"{name}: no such file to read", f"{hint}, or pass the text itself with --text")
    return [InputFile(path, path.relative_to(root)) for path in sorted(paths)]


def _matches(pattern: str) -> list[Path]:
    return list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207


def _is_pattern(name: str) -> bool:
    return bool(re.search(r"[*?\[]", name))


def _unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}", "pass folders that can be read")


def _walk(folder: Path) -> list[Path]:
    """Every file, without hidden files and Excel's lock files."""
    visible: list[Path] = []
    seen: set[Path] = set()
    for root, folders, files in os.walk(folder, onerror=_unreadable, followlinks=True):
        if (real := Path(root).resolve()) in seen:  # a link to a folder that was read already
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        visible += [Path(root, name) for name in files if not name.startswith(_HIDDEN)]
    return visible


def _may_hold_text(path: Path) -> bool:
    is_empty = path.is_file() and not path.stat().st_size
    return not is_empty and (suffix_of(path).removeprefix(".") or path.name) not in _NOT_DOCUMENTS


def partition_of(path: Path) -> dict[str, str | None]:
    """The columns that Hive and Spark keep in the names of a file's folders, as in lang=zh/part-0.parquet."""
    names = reversed(list(takewhile(lambda name: "=" in name[1:], reversed(path.parent.parts))))
    pairs = (map(unquote, name.split("=", 1)) for name in names)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
