"""The records of an unfinished job. Resuming writes the output again from them, so every format can be resumed."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from biasfix.core.errors import StoredFileError
from biasfix.core.files import PRIVATE
from biasfix.core.locks import exclusive
from biasfix.core.progress import log
from biasfix.core.records import Record
from biasfix.core.seeds import digest
from biasfix.core.stored import require_format
from biasfix.formats.read.opening import is_regular
from biasfix.formats.read.rows import Format, Row
from biasfix.moderation.jobs.task import Results, Worker, decode_record, encode_record, texts_of
from biasfix.moderation.packs.pack import Pack

FORMAT = 1
# By hash, the name and release of each earlier shipped pack. An upgrade must not strand a job that was under way.
_EARLIER_PACKS = {"881ead665b3b7346": ("default", "0.1.0"), "77a23dbcc56fc1a3": ("instruct", "0.1.0")}
_NO_LONGER_GUESSED = ("field", "encoding")  # some files that release 0.1.0 read without these now need them


def file_hash(path: Path) -> str | None:
    """A pipe has no hash. Its rows are compared as they arrive."""
    if not is_regular(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Journal:
    """JSON Lines: a header with the settings, then a line for each batch. An incomplete last line is dropped."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self._settings = json.loads(json.dumps(settings))  # as they will be read back
        self._valid_bytes = 0  # the length of the part of the file that belongs to this job

    @property
    def has_rows(self) -> bool:
        return self._valid_bytes > 0

    @contextmanager
    def locked(self, output: Path) -> Iterator[None]:
        """Keep a second job away from the same output, and remove the journal when the job is done."""
        with exclusive(output):
            yield
            self.path.unlink(missing_ok=True)

    @property
    def is_from_first_release(self) -> bool:
        with suppress(OSError, KeyError, TypeError, ValueError), self.path.open("rb") as lines:
            return _stored_key("paragraphs") not in json.loads(lines.readline())["settings"]
        return False

    def replay(self, rows: Iterator[Row], worker: Worker) -> Results:
        """Take the finished rows from the front of `rows`, and yield them with their stored records.

        If the files are the same but this release reads a batch's texts differently, `worker` does that batch again.
        """
        if not self.path.exists():
            return
        with self.path.open("rb") as lines:
            if not (header := lines.readline()).endswith(b"\n"):
                return
            is_old = self.is_from_first_release
            hashes = self._check_header(header, is_old=is_old).get(_stored_key("input"))
            self._valid_bytes = lines.tell()
            for line in lines:
                if (entry := _parse_entry(line)) is None:
                    return
                batch = list(islice(rows, len(entry["records"])))
                is_same = _texts_checksum(batch) == entry["texts"]
                if not is_same and not (hashes and all(hashes)):
                    raise self._changed(["input"])
                if is_same and not (is_old and any(map(_offsets_may_have_moved, entry["records"], batch))):
                    yield batch, list(map(decode_record, entry["records"], batch))
                else:
                    yield from worker(iter([batch]))
                self._valid_bytes += len(line)

    def append(self, rows: list[Row], records: list[Record]) -> None:
        fields = {"texts": _texts_checksum(rows), "records": list(map(encode_record, records))}
        entry = json.dumps(fields, separators=(",", ":")).encode()
        content = b"[%d,%s]\n" % (zlib.crc32(entry), entry)
        if not self.has_rows:
            settings = {_stored_key(name): value for name, value in self._settings.items()}
            content = json.dumps({"format": FORMAT, "settings": settings}).encode() + b"\n" + content
            self.path.unlink(missing_ok=True)
            self.path.touch(PRIVATE)  # it holds parts of the texts, and the output may be private
        with self.path.open("ab") as file:
            os.ftruncate(file.fileno(), self._valid_bytes)
            file.write(content)
        self._valid_bytes += len(content)

    def allow_input_change(self) -> None:
        """Remove the input's hash, so that only finished rows' texts are compared. Spaces keep the line's length."""
        with suppress(OSError), self.path.open("r+b") as file:
            line = file.readline()
            header = json.loads(line)
            header["settings"].pop(_stored_key("input"), None)
            file.seek(0)
            file.write(json.dumps(header).encode().ljust(len(line) - 1))

    def _check_header(self, line: bytes, *, is_old: bool) -> dict[str, Any]:
        """Return the stored settings. One that the header lacks is not compared."""
        try:
            header = json.loads(line)
            require_format(self.path, "journal", header["format"], FORMAT)
            stored = dict(header["settings"])
        except (KeyError, TypeError, ValueError):
            raise StoredFileError(f"--resume: {self.path} is damaged", "leave out --resume to start again") from None
        for key in map(_stored_key, _NO_LONGER_GUESSED if is_old else ()):
            if stored.get(key) is None:
                stored.pop(key, None)
        names = [name for name, value in self._settings.items() if stored.get(_stored_key(name), value) != value]
        pack, release = _EARLIER_PACKS.get(str(stored.get(_stored_key("pack"))), ("", ""))
        if names == ["pack"] and pack and self._settings["pack"] == digest(Pack.open(pack).manifest):
            log.warning(f"the finished rows keep the results of release {release}; leave out --resume to redo them")
        elif names:
            raise self._changed(names)
        return stored

    def _changed(self, names: list[str]) -> StoredFileError:
        words = (f"the {name}" if name in ("input", "command") else f"--{name.replace('_', '-')}" for name in names)
        return StoredFileError(
            f"--resume: {', '.join(words)} changed since {self.path} was started",
            "run the job as it was, or leave out --resume to start again",
        )


def _stored_key(setting: str) -> str:
    """The setting's key in a header of format 1. It is part of the format, and is never shown to the user."""
    return {"input": "the input", "command": "the command"}.get(setting, "--" + setting.replace("_", "-"))


def _parse_entry(line: bytes) -> Any:
    """A line is [CHECKSUM,ENTRY]. The result is None if it is incomplete or damaged."""
    checksum, _, entry = line[1:].removesuffix(b"]\n").partition(b",")
    return json.loads(entry) if line.endswith(b"]\n") and checksum == b"%d" % zlib.crc32(entry) else None


def _offsets_may_have_moved(record: dict[str, Any], row: Row) -> bool:
    """Release 0.1.0 counted an escaped emoji in a sheet as two characters, which the checksum does not show."""
    return row.source.format is Format.XLSX and bool(record["bias"]["spans"]) and max(row.text or " ") > "\uffff"


def _texts_checksum(rows: list[Row]) -> int:
    return zlib.crc32(json.dumps(texts_of(rows)).encode())
