"""Choosing a file's encoding, and decoding it without waiting for more than was sent."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from biasfix.core.errors import InputError, UsageError
from biasfix.core.limits import MAX_ROW
from biasfix.formats.read.opening import is_regular, opened
from biasfix.formats.read.rows import Source, too_long

_HINT = "name its encoding with --encoding (gb18030, big5, utf-16-le, cp1252, ...)"
_WITH_BOM = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be", "gb18030")  # UTF-32's starts like UTF-16's
_WITHOUT_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_SAMPLE_BYTES = 1 << 16
_SEARCH_BYTES = 1 << 26
_ACCEPTED = ("cp1252", "gb18030", "big5hkscs", "utf-16-le", "utf-16-be")
# chardet's candidates, each with the confidence that it needs: below that, one é or £ can look like any of them.
# Those of other scripts are listed so that such a file is refused rather than misread.
_CANDIDATES = dict.fromkeys((*_ACCEPTED, "cp932", "euc_jis_2004", "cp949"), 0.01)
_CANDIDATES |= dict.fromkeys(("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874"), 0.05)
_CHUNK = 1 << 16  # characters
# Bad bytes become this lone surrogate, which no codec yields, so that the lines before them are still delivered.
_BAD = "\udcff"
codecs.register_error("biasfix", lambda error: (_BAD, getattr(error, "end", 0)))


def choose_encoding(path: Path, head: bytes, source: Source, encoding: str | None) -> str:
    """Follow a byte order mark, or else `encoding`, or else a sample. `head` is the bytes that have arrived so far."""
    if name := next((name for name in _WITH_BOM if head.startswith("\ufeff".encode(name))), encoding):
        try:
            "a".encode(name).decode(name, "replace")
        except (LookupError, UnicodeError) as error:
            raise UsageError(f"--encoding {name}: unknown", "try utf-8, gb18030, big5, utf-16 or cp1252") from error
        return _WITHOUT_BOM.get(codecs.lookup(name).name, name)
    if head.count(0) > len(head) / 4:  # English in UTF-16 is valid UTF-8 too, with a NUL beside each letter
        return _detect(head, source)
    sample = _non_ascii_lines(path, source) if is_regular(path) and b"\0" not in head else head
    return "utf-8" if _is_utf8(sample) else _detect(sample, source)


def _non_ascii_lines(path: Path, source: Source) -> bytes:
    sample = bytearray()
    with suppress(InputError), opened(path, source) as file:  # a damaged file is reported when its rows are read
        for _ in range(_SEARCH_BYTES // _SAMPLE_BYTES):
            block = file.binary.read(_SAMPLE_BYTES) + file.binary.readline(_SAMPLE_BYTES)
            if not block.isascii():
                sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
            if not block or len(sample) >= _SAMPLE_BYTES:
                break
    return bytes(sample)


def _is_utf8(sample: bytes) -> bool:
    """A few bad bytes among valid characters are damage, which decoding then reports with its line."""
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    bad = len(re.findall("[\udc80-\udcff]", text))
    good = len(re.findall("[^\0-\x7f]", text)) - bad
    return sample.isascii() or good >= max(1, 2 * bad)


def _detect(sample: bytes, source: Source) -> str:
    import chardet

    if b"\0" not in sample:  # ASCII or repeated words would outvote a little Chinese; UTF-16 cannot be split
        sample = b" ".join(word for word in dict.fromkeys(re.findall(rb"[0-9@-\xff]+", sample)) if not word.isascii())
    guess = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)
    name = "cp1252" if guess["confidence"] < _CANDIDATES.get(guess["encoding"] or "", 0) else guess["encoding"]
    if name not in _ACCEPTED:
        perhaps = f" (perhaps {name})" if name else ""
        raise InputError(f"{source.name}: not UTF-8 text, and its encoding is not clear{perhaps}", _HINT)
    source.note(f"read as {name.removesuffix('hkscs')}; if that is wrong, name its encoding with --encoding")
    return "cp950" if name == "big5hkscs" else name  # Windows writes Big5 as cp950


def decode(binary: IO[bytes], source: Source) -> Iterator[str]:
    """Yield lines with their endings, and a long line in several chunks. Any bad byte is an error."""
    stream = io.TextIOWrapper(binary, source.encoding, "biasfix", newline="")
    line = 1
    for index, chunk in enumerate(iter(lambda: stream.readline(_CHUNK), "")):
        if index == 0 and chunk.startswith("\ufeff"):
            source.bom = True
            chunk = chunk[1:]
        if _BAD in chunk:
            message = f"{source.name}, line {line}: not {source.encoding} text, or cut in the middle of a character"
            raise InputError(message, _HINT)
        if chunk.endswith(("\n", "\r")):
            line += 1
        if chunk:
            yield chunk


def lines(chunks: Iterator[str], source: Source) -> Iterator[str]:
    """Join chunks into whole lines, up to the size limit of a row."""
    number, line = 1, ""
    for chunk in chunks:
        if line.endswith("\r") and chunk != "\n":
            yield line
            number, line = number + 1, ""
        line += chunk
        if len(line) > MAX_ROW:
            raise too_long(f"{source.name}, line {number}:")
        # A full chunk may end between the two characters of a CRLF.
        if chunk.endswith("\n") or (chunk.endswith("\r") and len(chunk) < _CHUNK):
            yield line
            number, line = number + 1, ""
    if line:
        yield line
