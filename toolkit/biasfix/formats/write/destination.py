"""Where output goes."""

import gzip
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.opening import STDIN, is_descriptor, zstd
from biasfix.formats.read.rows import COMPRESSIONS


def check_output(path: Path, inputs: list[Path], flag: str = "-o") -> None:
    """Refuse, before any work, a name that a new file cannot take or that is an input's."""
    if (path.exists() and not path.is_file()) or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise BiasfixError(f"{flag} {path}: give the name of a file, in a folder that exists and can be written to")
    spare_inputs([path], inputs, flag)


def spare_inputs(outputs: Iterable[Path], inputs: list[Path], flag: str = "-o") -> None:
    taken = {_identity(0 if path == STDIN else path) for path in inputs} - {None}
    for path in outputs:
        if _identity(1 if path == STDIN else path) in taken:
            name = "standard output" if path == STDIN else f"{flag} {path}"
            raise BiasfixError(f"{name}: that would overwrite an input; write to another place")


def _identity(file: Path | int) -> tuple[int, int] | None:
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):  # noqa: PTH116
            return status.st_dev, status.st_ino
    return None


def is_stream(path: Path) -> bool:
    """A device or a named pipe."""
    return is_descriptor(path) or (path.exists() and not (path.is_file() or path.is_dir()))


class _Partial(io.BufferedWriter):
    """Keeps the rows of an earlier, stopped run until this one has a row to write."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "a"))
        self.started = False

    def write(self, content: Any) -> int:
        if not self.started:
            self.truncate(0)
            self.seek(0)
            self.started = True
        return super().write(content)


class _Packed(io.BufferedIOBase):
    """Deaf to `flush`, so that the bytes do not depend on how the rows arrived."""

    def __init__(self, out: BinaryIO, method: str) -> None:
        self._out, self._method = out, method
        self._packer: Any = None

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        if self._packer is None and self._method == "gzip":
            self._packer = gzip.GzipFile("", "wb", 6, self._out, mtime=0)
        elif self._packer is None:
            self._packer = zstd.ZstdFile(self._out, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
        return int(self._packer.write(content))

    def close(self) -> None:
        if packer := self._packer:
            self._packer = None
            packer.close()


def _packed(out: BinaryIO, path: Path) -> AbstractContextManager[Any]:
    method = COMPRESSIONS.get(path.suffix.lower())
    return _Packed(out, method) if method else nullcontext(out)


@contextmanager
def destination(path: Path | None, inputs: list[Path]) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes its name once it is whole. A stopped run leaves NAME.partial."""
    if path is None:
        spare_inputs([STDIN], inputs)
        yield sys.stdout.buffer
        return
    if is_stream(path):
        spare_inputs([path], inputs)
        with path.open("ab") as stream, _packed(stream, path) as out:
            yield out
        return
    named, path = path, path.resolve() if path.is_symlink() else path
    check_output(path, inputs)
    partial = path.with_name(f"{path.name}.partial")
    check_output(partial, inputs)
    rows = _Partial(partial)
    with suppress(OSError):
        partial.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)  # a private file stays private
    try:
        with rows:
            with _packed(rows, named) as out:
                yield out
                out.write(b"")
            rows.flush()
            os.fsync(rows.fileno())
    except BaseException as error:
        if not partial.stat().st_size:
            partial.unlink()
        elif rows.started and isinstance(error, BiasfixError):
            raise BiasfixError(f"{error} (finished rows are in {partial})") from error
        raise
    partial.replace(path)
