"""Where output goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from biasfix.errors import BiasfixError


@contextmanager
def destination(path: Path | None, inputs: list[Path]) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes its name once it is whole. A stopped run leaves NAME.partial."""
    if path is None:
        yield sys.stdout.buffer
        return
    if path.is_dir() or not path.parent.is_dir():
        raise BiasfixError(f"-o {path}: give the name of a file, in a folder that exists")
    if path.exists() and not path.is_file():  # a device or a named pipe
        with path.open("wb") as out:
            yield out
        return
    path = path.resolve() if path.is_symlink() else path
    partial = path.with_name(f"{path.name}.partial")
    if any(mine.exists() and given.exists() and mine.samefile(given) for mine in (path, partial) for given in inputs):
        raise BiasfixError(f"-o {path}: that would overwrite an input; write to another file")
    try:
        with partial.open("wb") as out:
            yield out
    except BiasfixError as error:
        if partial.stat().st_size:
            raise BiasfixError(f"{error} (finished rows are in {partial})") from error
        partial.unlink()
        raise
    partial.replace(path)
