"""Choosing a file's encoding, and decoding it without waiting for more than was sent."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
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
_UTF8_LINES = 3  # if this many first lines of the sample are UTF-8, a later bad byte is damage, reported by its line
_PHRASE = re.compile(rb"[ 0-9@-\xff]+")  # it ends at punctuation, which is never the second byte of GBK or Big5
_MAC_PUNCTUATION = re.compile(rb"[a-z][\xd0-\xd5]")  # Mac Roman's dashes and quotes, which cp1252 reads as in "donÕt"
# chardet's answers that are accepted, each with the codec to read it with. Windows writes Big5 as cp950.
_CODECS = {name: name for name in ("utf-8", "cp1252", "gb18030", "utf-16-le", "utf-16-be")}
_CODECS |= {"ascii": "utf-8", "big5hkscs": "cp950"}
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
    if b"\0" in head:  # this may be UTF-16, which cannot be split as bytes, and in English is valid UTF-8 too
        return _detect(head, source)
    sample = _sample(path, source) if is_regular(path) else _non_ascii(head.splitlines())
    with suppress(UnicodeDecodeError):
        b"\n".join(sample[:_UTF8_LINES]).decode()
        return "utf-8"
    # ASCII and repeated phrases are left out, since they would outvote a little Chinese.
    return _detect(b" ".join(_non_ascii(dict.fromkeys(_PHRASE.findall(b"\n".join(sample))))), source)


def _non_ascii(pieces: Iterable[bytes]) -> list[bytes]:
    return [piece for piece in pieces if not piece.isascii()]


def _sample(path: Path, source: Source) -> list[bytes]:
    """The first lines that are not ASCII."""
    sample: list[bytes] = []
    with suppress(InputError), opened(path, source) as file:  # a damaged file is reported when its rows are read
        for _ in range(_SEARCH_BYTES // _SAMPLE_BYTES):
            block = file.binary.read(_SAMPLE_BYTES) + file.binary.readline(_SAMPLE_BYTES)
            if not block.isascii():
                sample += _non_ascii(block.splitlines())
            if not block or sum(map(len, sample)) >= _SAMPLE_BYTES:
                break
    return sample


def _detect(sample: bytes, source: Source) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    name = chardet.detect(sample, encoding_era=era, no_match_encoding=None, compat_names=False)["encoding"]
    if name not in _CODECS and _is_western(sample, name):
        name = "cp1252"
    if name == "cp1252" and _MAC_PUNCTUATION.search(sample):
        name = "mac-roman"
    if name not in _CODECS:
        perhaps = f" (perhaps {name})" if name else ""
        raise InputError(f"{source.name}: not UTF-8 text, and its encoding is not clear{perhaps}", _HINT)
    if _CODECS[name] != "utf-8":
        source.note(f"read as {name.removesuffix('hkscs')}; if that is wrong, name its encoding with --encoding")
    return _CODECS[name]


def _is_western(sample: bytes, guess: str | None) -> bool:
    """A few accents or symbols in English, as in "résumé", fit many code pages, and chardet names any of them."""
    has_one_symbol = len(set(sample) - set(range(128))) == 1
    return has_one_symbol or bool(guess and sample.decode(guess, "replace") == sample.decode("cp1252", "replace"))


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
