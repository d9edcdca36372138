"""Checking large cached files on every start, without hashing them every time."""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

from biasfix.core.files import cache_folder
from biasfix.core.seeds import digest

_PAGE = 4096
_SAMPLES = 1024  # so a file of 4 MB is read whole, and in one of 1 GB any damaged stretch of over 1 MB is met


def checksum(path: Path) -> str:
    """The file's SHA-256. It is noted for `is_intact`, if the cache can be written."""
    state = _state(path)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):
        _note(path).parent.mkdir(exist_ok=True)
        _note(path).write_bytes(digest(sha256, state).encode())
    return sha256


def is_intact(path: Path, sha256: str) -> bool:
    """Whether the file has this SHA-256. It is hashed again only if it shows a change since the last time."""
    state = _state(path)
    with suppress(OSError):
        if _note(path).read_bytes() == digest(sha256, state).encode():
            return True
    return checksum(path) == sha256


def _state(path: Path) -> list[int]:
    """Any write moves ctime, even if mtime is put back. The sampled pages are for damage that no write made."""
    with path.open("rb", buffering=0) as file:
        status, sample = os.fstat(file.fileno()), 0
        for offset in range(0, status.st_size, max(_PAGE, status.st_size // _SAMPLES)):
            file.seek(offset)
            sample = zlib.crc32(file.read(_PAGE), sample)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, sample]


def _note(path: Path) -> Path:
    return cache_folder() / "verified" / digest(os.fsencode(path.absolute()))
