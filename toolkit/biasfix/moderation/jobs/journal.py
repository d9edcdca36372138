"""The records of an unfinished job. Resuming writes the output afresh from them, so every format can be resumed."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.opening import is_regular
from biasfix.formats.read.rows import Row
from biasfix.moderation.jobs.task import Done, packed, texts_of, unpacked

FORMAT = 1
_AFRESH = "run it as it was, or leave out --resume to start again"


def content_of(path: Path) -> str | None:
    """A pipe has no hash; its rows are compared as they come."""
    if not is_regular(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Journal:
    """JSON Lines: the settings, then a line for each window of rows. A torn last line is dropped."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path, self._settings = path, json.loads(json.dumps(settings))
        self._sound = 0  # bytes of it that belong to this job

    @property
    def holds_rows(self) -> bool:
        return self._sound > 0

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps a second job off the same output, and removes the journal once the job is done."""
        lock = FileLock(self.path.with_suffix(".lock"), timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise BiasfixError(f"another job is writing {self.path.with_suffix('')}; give each its own -o") from None
        try:
            yield
            self.path.unlink(missing_ok=True)
        finally:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()

    def replay(self, rows: Iterator[Row]) -> Done:
        """Takes the finished rows off the front of `rows`."""
        if not self.path.exists():
            return
        with self.path.open("rb") as lines:
            if not (first := lines.readline()).endswith(b"\n"):
                return
            self._check(first)
            self._sound = lines.tell()
            for line in lines:
                if (entry := _entry(line)) is None:
                    return
                window = list(islice(rows, len(entry["records"])))
                if _crc(window) != entry["texts"]:
                    raise BiasfixError(f"--resume: the input has changed since {self.path} was begun; {_AFRESH}")
                yield window, list(map(unpacked, entry["records"], window))
                self._sound += len(line)

    def noting(self, done: Done) -> Done:
        for rows, records in done:
            entry = json.dumps({"texts": _crc(rows), "records": list(map(packed, records))}, separators=(",", ":"))
            head = "" if self._sound else json.dumps({"format": FORMAT, "settings": self._settings}) + "\n"
            content = f"{head}[{zlib.crc32(entry.encode())},{entry}]\n".encode()
            with self.path.open("ab") as file:
                os.ftruncate(file.fileno(), self._sound)
                file.write(content)
            self._sound += len(content)
            yield rows, records

    def allow_mending(self) -> None:
        """Lets the input change, so long as the finished rows' texts do not. The setting is renamed in place."""
        with suppress(OSError), self.path.open("r+b") as file:
            head = file.readline()
            file.seek(0)
            file.write(head.replace(b'"the input":', b'"old input":', 1))

    def _check(self, line: bytes) -> None:
        try:
            head = json.loads(line)
            version, settings = head["format"], head["format"] == FORMAT and dict(head["settings"])
        except (KeyError, TypeError, ValueError):
            raise BiasfixError(f"--resume: {self.path} is damaged; leave out --resume to start again") from None
        if not settings:
            raise BiasfixError(
                f"{self.path}: journal format {version}, but this release reads {FORMAT}; upgrade biasfix"
            )
        if changed := [name for name, value in self._settings.items() if settings.get(name, value) != value]:
            raise BiasfixError(f"--resume: {', '.join(changed)} changed since {self.path} was begun; {_AFRESH}")


def _entry(line: bytes) -> Any:
    crc, _, entry = line[1:].removesuffix(b"]\n").partition(b",")
    return json.loads(entry) if line.endswith(b"]\n") and crc == b"%d" % zlib.crc32(entry) else None


def _crc(rows: list[Row]) -> int:
    return zlib.crc32(json.dumps(texts_of(rows)).encode())
