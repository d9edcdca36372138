import hashlib
import mmap
import os
import random

import pytest

from biasfix.core import checksums

SIZE = 16 << 20


@pytest.fixture
def verified(tmp_path, monkeypatch):
    """A file too large to be sampled whole, and its checksum."""
    monkeypatch.setenv("BIASFIX_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "weights").write_bytes(random.Random(0).randbytes(SIZE))
    return path, checksums.checksum(path)


def test_an_unchanged_file_is_not_hashed_again(verified, monkeypatch):
    path, sha256 = verified
    assert sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert not checksums.is_intact(path, "0" * 64)
    monkeypatch.delattr(hashlib, "file_digest")
    assert checksums.is_intact(path, sha256)


def test_a_touched_file_is_intact(verified):
    os.utime(verified[0], (1, 1))
    assert checksums.is_intact(*verified)


@pytest.mark.parametrize("seed", range(4))
def test_one_written_byte_is_noticed_with_the_size_and_mtime_unchanged(verified, seed):
    path, sha256 = verified
    before, content = path.stat(), bytearray(path.read_bytes())
    content[random.Random(seed).randrange(SIZE)] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not checksums.is_intact(path, sha256)


@pytest.mark.parametrize("start", [0, 5_000_001, SIZE - SIZE // 1000])
def test_a_lost_thousandth_is_noticed_with_every_time_unchanged(verified, start):
    path, sha256 = verified
    lost = slice(start, start + SIZE // 1000)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[lost] = mapped[lost]  # only the first write to a mapped page moves the file's times
        assert checksums.is_intact(path, sha256)
        mapped[lost] = bytes(SIZE // 1000)
        assert not checksums.is_intact(path, sha256)


def test_a_cache_that_cannot_be_written_changes_no_answer(verified, monkeypatch):
    path, sha256 = verified
    monkeypatch.setenv("BIASFIX_CACHE", str(path / "below-a-file"))
    assert checksums.is_intact(path, sha256)
    assert not checksums.is_intact(path, "0" * 64)
