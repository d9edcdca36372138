"""Which encoding a file is in."""

import codecs
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from biasfix.core.errors import InputError
from biasfix.formats.read.opening import is_regular, opened
from biasfix.formats.read.rows import Source

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    "\ufeff".encode("gb18030"): "gb18030",
}
_WITHOUT_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
# From chardet's names. Windows writes Big5 as cp950.
_SURE = {"gb18030": "gb18030", "big5": "cp950", "utf-16-le": "utf-16-le", "utf-16-be": "utf-16-be"}
_SAMPLE, _FURTHEST = 1 << 16, 1 << 26  # bytes
_FAINT = 0.05  # chardet's confidence
_RUN = re.compile(rb"[\x80-\xff]{4}")


def encoding_of(path: Path, binary: "io.BufferedReader[Any]", source: Source, named: str | None) -> str:
    """By the byte order mark, else the user's word, else UTF-8 if it fits, else chardet, if it is sure."""
    head = binary.peek(4)
    if name := next((name for bom, name in _BOMS.items() if head.startswith(bom)), named):
        try:
            "a".encode(name).decode(name, "replace")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {name}: unknown; try utf-8, gb18030, big5, utf-16 or cp1252") from error
        return _WITHOUT_BOM.get(codecs.lookup(name).name, name)
    if not _looks_wide(head):
        head = _telling(path, source) if is_regular(path) else head
        if _is_utf8(head):
            return "utf-8"
    name = _guess(head, source)
    source.note(f"read as {'big5' if name == 'cp950' else name}; if that is wrong, name its encoding with --encoding")
    return name


def _looks_wide(head: bytes) -> bool:
    """UTF-16 without a byte order mark is often valid UTF-8, with a NUL in each line end and each Latin letter."""
    return head.count(0) > len(head) / 4 or head.endswith(b"\n\0")


def _telling(path: Path, source: Source) -> bytes:
    """The first lines that are not plain ASCII. They may lie far into the file."""
    sample, seen = bytearray(), 0
    with suppress(InputError), opened(path, source) as again:  # the reading proper reports a damaged file
        while len(sample) < _SAMPLE and seen < _FURTHEST and (block := again.binary.read1(_SAMPLE)):
            block += again.binary.readline(_SAMPLE)
            seen += len(block)
            if b"\0" in block and not _is_utf8(block):  # UTF-16, which cannot be cut into lines as bytes
                return block
            if not block.isascii():
                sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return bytes(sample)


def _is_utf8(sample: bytes) -> bool:
    """A few bad bytes among good characters are damage, which is then reported by its line."""
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    bad, good = len(re.findall("[\udc80-\udcff]", text)), len(re.findall("[^\0-\x7f\udc80-\udcff]", text))
    return bad <= good / 2 and bool(good or sample.isascii())


def _guess(sample: bytes, source: Source) -> str:
    import chardet

    ranked = chardet.detect_all(sample, ignore_threshold=True)
    scores = {str(found["encoding"]).lower(): found["confidence"] for found in ranked if found["encoding"]}
    best = next(iter(scores), "")
    rival = max((scores.get(name, 0) for name in _SURE if name != best), default=0)
    if best in _SURE and scores[best] >= max(_FAINT, 1.5 * rival):
        return _SURE[best]
    # Western text has its accents and curly quotes among ASCII letters; other scripts come in runs.
    if not (best in _SURE and scores[best] >= _FAINT) and b"\0" not in sample and not _RUN.search(sample):
        with suppress(UnicodeDecodeError):
            sample.decode("cp1252")
            return "cp1252"
    raise InputError(
        f"{source.name}: not UTF-8 text, and its encoding is not clear{f' (perhaps {best})' if best else ''}; "
        "name it with --encoding (gb18030, big5, utf-16-le, cp1252, ...)"
    )
