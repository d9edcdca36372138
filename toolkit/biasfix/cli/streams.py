"""Standard output and standard error, which may be closed, full, or in a legacy code page."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from biasfix.formats.write.escapes import printable
from biasfix.formats.write.stream import OutputStream


def say(message: str) -> None:
    print(f"biasfix: {printable(message).replace(chr(10), ' ')}", file=sys.stderr, flush=True)


class _Results(OutputStream):
    """It reports its first failure, and discards what follows, so that the last flush does not report it again."""

    _failed = False

    def write(self, content: Any) -> int:
        try:
            return len(content) if self._failed else super().write(content)
        except OSError:
            self._failed = True
            raise


class _Notes(io.FileIO):
    """A note that cannot be shown neither stops the work nor changes the exit code."""

    def write(self, content: Any) -> int:
        with suppress(OSError):
            return super().write(content)
        return len(content)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Results that do not go to a terminal are in UTF-8. A stream that was closed at the start discards its output."""
    # A closed stream's descriptor is filled, or the next file to be opened would get it, and libraries' messages too.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    out = _reopened(sys.stdout, _Results(1, "w", closefd=False), "utf-8")
    err = _reopened(sys.stderr, _Notes(2, "w", closefd=False), getattr(sys.stderr, "encoding", None))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            for stream in (out, err):
                with suppress(OSError):  # the run has failed already, or its reader has gone
                    stream.flush()


def _reopened(stream: TextIO | None, raw: io.FileIO, encoding: str | None) -> TextIO:
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():  # the console of Windows needs Python's own stream
        stream.reconfigure(errors="backslashreplace")
        return stream
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
