"""Where output goes."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from biasfix.errors import BiasfixError


def check_output(path: Path, inputs: list[Path]) -> None:
    """Refuse, before any work, a name that a new file cannot take or that is an input's."""
    if (path.exists() and not path.is_file()) or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise BiasfixError(f"-o {path}: give the name of a file, in a folder that exists and can be written to")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise BiasfixError(f"-o {path}: that would overwrite an input; write to another file")


class _Partial(io.BufferedWriter):
    """Keeps the rows of an earlier, stopped run until this one has a row to write."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "a"))
        self.started = False

    def write(self, content: Any) -> int:
        if not self.started:
            self.truncate(0)
            self.started = True
        return super().write(content)


@contextmanager
def destination(path: Path | None, inputs: list[Path]) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes its name once it is whole. A stopped run leaves NAME.partial."""
    if path is None:
        yield sys.stdout.buffer
        return
    if path.exists() and not (path.is_file() or path.is_dir()):  # a device or a named pipe
        with path.open("wb") as out:
            yield out
        return
    path = path.resolve() if path.is_symlink() else path
    check_output(path, inputs)
    partial = path.with_name(f"{path.name}.partial")
    check_output(partial, inputs)
    rows = _Partial(partial)
    try:
        with rows:
            yield rows
            rows.write(b"")
    except BiasfixError as error:
        if not partial.stat().st_size:
            partial.unlink()
        elif rows.started:
            raise BiasfixError(f"{error} (finished rows are in {partial})") from error
        raise
    partial.replace(path)
