"""Opening an output safely: no input is overwritten, and a file takes its name only when it is complete."""

import gzip
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from biasfix.core.errors import BiasfixError, OutputError
from biasfix.core.files import create_scratch, real_path, writing_to
from biasfix.core.locks import exclusive
from biasfix.formats.read.opening import STDIN, is_descriptor, zstd
from biasfix.formats.read.rows import COMPRESSIONS
from biasfix.formats.write.escapes import printable_json
from biasfix.formats.write.stream import OutputStream

_STDIN_DESCRIPTOR = 0
_STDOUT_DESCRIPTOR = 1


def check_output(path: Path, inputs: list[Path], flag: str = "-o") -> None:
    """Refuse, before any work starts, a path that cannot be written or that is an input."""
    if (path.exists() and not path.is_file()) or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        hint = "pass the name of a file, in a folder that exists and can be written to"
        raise OutputError(f"{flag} {path}: cannot write there", hint)
    protect_inputs([path], inputs, flag)
    if path.exists():
        with writing_to(path):
            path.open("r+b").close()


def protect_inputs(outputs: Iterable[Path], inputs: list[Path], flag: str = "-o") -> None:
    """Refuse an output that is one of the inputs, also through a link or a redirection."""
    input_ids = {_file_id(_STDIN_DESCRIPTOR if path == STDIN else path) for path in inputs} - {None}
    for path in outputs:
        if _file_id(_STDOUT_DESCRIPTOR if path == STDIN else path) in input_ids:
            name = "standard output" if path == STDIN else f"{flag} {path}"
            raise OutputError(f"{name}: that would overwrite an input", "write to another place")


def _file_id(file: Path | int) -> tuple[int, int] | None:
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):  # noqa: PTH116
            return status.st_dev, status.st_ino
    return None


def is_stream(path: Path) -> bool:
    """Whether the path is a device or a named pipe."""
    return is_descriptor(path) or (path.exists() and not (path.is_file() or path.is_dir()))


def reserved(path: Path | None, inputs: list[Path]) -> AbstractContextManager[None]:
    """Check the output of `destination`, and return its lock. Standard output, a device and a pipe have none."""
    if path is None or path == STDIN or is_stream(path):
        return nullcontext()
    check_output(path, inputs)
    return exclusive(path)


class _PartialFile(io.BufferedWriter):
    """Opened for appending, it keeps the rows of an earlier, stopped run until this one has a row to write."""

    started = False

    def write(self, content: Any) -> int:
        if not self.started:
            self.truncate(0)
            self.seek(0)
            self.started = True
        return super().write(content)


class _CompressedStream(io.BufferedIOBase):
    """Ignores flush(), so compressed output is the same for any batch size. Writes no header before the first row."""

    def __init__(self, out: BinaryIO, method: str) -> None:
        self._out = out
        self._method = method
        self._compressor: Any = None

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        if self._compressor is None and self._method == "gzip":
            self._compressor = gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=self._out, mtime=0)
        elif self._compressor is None:
            self._compressor = zstd.ZstdFile(self._out, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
        return int(self._compressor.write(content))

    def close(self) -> None:
        if self._compressor:
            self._compressor.close()


class _TerminalStream(io.BufferedIOBase):
    """Takes whole rows in UTF-8, in any format, and shows their control codes as text."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out

    def isatty(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        text = bytes(content).decode(errors="backslashreplace").replace("\r\n", "\n")
        self._out.write(printable_json(text).encode(sys.stdout.encoding, "backslashreplace"))
        self._out.flush()
        return len(content)


def _safe_for_terminal(out: BinaryIO) -> Any:
    return _TerminalStream(out) if out.isatty() else out


def _compressed(out: BinaryIO, path: Path) -> AbstractContextManager[Any]:
    method = COMPRESSIONS.get(path.suffix.lower())
    return _CompressedStream(out, method) if method else nullcontext(out)


@contextmanager
def destination(path: Path | None, inputs: list[Path]) -> Iterator[BinaryIO]:
    """Open a file, or standard output for None and "-". A file is named NAME.partial until it is complete.

    The caller holds the lock, from `reserved`.
    """
    if path is None or path == STDIN:
        protect_inputs([STDIN], inputs)
        yield _safe_for_terminal(sys.stdout.buffer)
        return
    if is_stream(path):
        protect_inputs([path], inputs)
        with io.BufferedWriter(OutputStream(path, "a")) as stream, _compressed(_safe_for_terminal(stream), path) as out:
            yield out
        return
    final = real_path(path)
    check_output(final, inputs)
    partial = final.with_name(f"{final.name}.partial")
    check_output(partial, inputs)
    create_scratch(partial, final)
    file = _PartialFile(io.FileIO(partial, "a"))
    try:
        with file:
            with _compressed(file, path) as out:
                yield out
                out.write(b"")  # a run with no rows also replaces an earlier run's rows
            file.flush()
            os.fsync(file.fileno())
        with writing_to(path):
            partial.replace(final)
    except BaseException as error:
        if partial.exists() and not partial.stat().st_size:
            partial.unlink()
        elif file.started and isinstance(error, BiasfixError):
            error.add_hint(f"finished rows are in {partial}")
        raise
