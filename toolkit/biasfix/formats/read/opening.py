"""Opening a file or standard input as bytes. Its first bytes tell whether to decompress it."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from biasfix.core.errors import InputError, first_line
from biasfix.formats.read.rows import Format, Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STDIN = Path("-")
_GZIP = b"\x1f\x8b"
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_CONTAINERS = {b"PK\x03\x04": Format.XLSX, b"PAR1\x15": Format.PARQUET}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": ("an old or password-protected Office file", "save it as .xlsx or .csv, with no password"),
    b"%PDF-": ("a PDF", "save its text as .txt"),
    b"\xfd7zXZ\0": ("compressed with xz", "pipe it in through xzcat"),
    b"BZh91AY&SY": ("compressed with bzip2", "pipe it in through bzcat"),
}
_LONG_WINDOW = 31  # public dumps of forum posts are written with `zstd --long=31`


@dataclass
class OpenFile:
    binary: "io.BufferedReader[Any]"
    raw: io.FileIO
    size: int  # 0 for a pipe
    container: Format | None  # a format that is not a stream of text
    bytes_read: int = 0  # bytes that have been passed on as text

    def counted(self, chunks: Iterator[str], encoding: str) -> Iterator[str]:
        """Count the bytes for `progress`. The file's position is a buffer ahead, which is minutes of rewriting."""
        for chunk in chunks:
            self.bytes_read += len(chunk.encode(encoding, "replace"))
            yield chunk

    @property
    def progress(self) -> float:
        if not self.size:
            return 0.0
        if self.binary.raw is self.raw:
            return min(1.0, self.bytes_read / self.size)
        return 1.0 if self.raw.closed else self.raw.tell() / self.size  # the decoder closes it at its end

    @contextmanager
    def seekable(self, source: Source) -> Iterator[IO[bytes]]:
        """The file itself, or a temporary copy of a pipe."""
        if self.binary.raw is not self.raw:
            raise InputError(f"{source.name}: {self.container} is compressed already", "unpack the file first")
        if self.size:
            yield self.binary
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.binary, copy)
            yield copy


class _Decompressor(io.RawIOBase):
    def __init__(self, stream: Any, source: Source) -> None:
        self._stream, self._source = stream, source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto1(buffer))
        except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
            message = f"the compressed file is damaged or cut short ({first_line(error)})"
            raise InputError(f"{self._source.name}: {message}", "copy it again") from error


def is_descriptor(path: Path) -> bool:
    """Whether the path names an open stream of this process. Such a path can look like a regular file."""
    return path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


def is_regular(path: Path) -> bool:
    """Whether it can be read twice."""
    return path != STDIN and path.is_file() and not is_descriptor(path)


@contextmanager
def opened(path: Path, source: Source) -> Iterator[OpenFile]:
    try:
        with ExitStack() as stack:
            # Standard input gets a separate reader: a thread left waiting on sys.stdin would abort Python's exit.
            raw = io.FileIO(sys.stdin.fileno(), closefd=False) if path == STDIN else io.FileIO(path)
            binary: io.BufferedReader[Any] = stack.enter_context(io.BufferedReader(raw, 1 << 14))
            if binary.peek(4).startswith(_GZIP):
                binary = io.BufferedReader(_Decompressor(gzip.GzipFile(fileobj=binary), source))
            elif binary.peek(4).startswith(_ZSTD):
                options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _LONG_WINDOW}
                binary = io.BufferedReader(_Decompressor(zstd.ZstdFile(binary, options=options), source))
            head = binary.peek(10)
            for magic, (kind, hint) in _UNSUPPORTED.items():
                if head.startswith(magic):
                    raise InputError(f"{source.name}: it is {kind}", hint)
            container = next((kind for magic, kind in _CONTAINERS.items() if head.startswith(magic)), None)
            yield OpenFile(binary, raw, os.fstat(raw.fileno()).st_size if raw.seekable() else 0, container)
    except OSError as error:
        raise InputError(f"{source.name}: {error.strerror or error}", "pass a file that can be read") from error
