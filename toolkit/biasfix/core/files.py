"""Shipped files, and writes that appear whole or not at all."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from biasfix.core.errors import OutputError

StrPath = str | os.PathLike[str]
PRIVATE = 0o600


def shipped(path: str) -> Path:
    """A file of prompts/ or data/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "_shipped" / path if (package / "_shipped").is_dir() else package.parents[1] / path


def cache_folder() -> Path:
    """Where derived files are kept. All of it can be deleted and is then made again."""
    folder = Path(os.environ.get("BIASFIX_CACHE") or platformdirs.user_cache_dir("biasfix"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def data_folder() -> Path:
    """Where `data fetch` puts public data sets."""
    return Path(os.environ.get("BIASFIX_DATA") or cache_folder() / "data")


def real_path(path: StrPath) -> Path:
    """The file that a write to `path` changes. A symbolic link is followed, and so stays a link."""
    return Path(os.path.realpath(path)) if Path(path).is_symlink() else Path(path)


def create_scratch(scratch: Path, path: Path) -> None:
    """Create the file that will replace `path`, with its mode, owner and group, so a private file stays private."""
    if not path.exists():
        scratch.touch()
        return
    status = path.stat()
    scratch.touch(PRIVATE)
    mode = stat.S_IMODE(status.st_mode) | stat.S_IWUSR
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(scratch, -1, status.st_gid)
            os.chown(scratch, status.st_uid, -1)  # only root may
        if scratch.stat().st_gid != status.st_gid:
            mode &= ~stat.S_IRWXG  # those rights were meant for another group
    with suppress(OSError):  # some file systems have no modes
        scratch.chmod(mode)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Explain a refusal to open or replace `path`. Windows refuses both while another program has the file open."""
    try:
        yield
    except PermissionError as error:
        hint = "close it if it is open in Excel or another program, or write to another place"
        raise OutputError(f"{path}: it is in use, or read-only", hint) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    path = real_path(path)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        create_scratch(scratch, path)
        mode = scratch.stat().st_mode
        yield scratch
        if scratch.stat().st_mode != mode:  # safetensors puts a file of its own in its place
            scratch.chmod(stat.S_IMODE(mode))
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        with writing_to(path):
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
