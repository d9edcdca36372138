"""Versioned JSON files: the manifests of packs and interventions, and policies."""

from pathlib import Path
from typing import TypeVar

import msgspec

from biasfix.core.errors import StoredFileError, first_line
from biasfix.core.files import atomic

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: int


def read_versioned(path: Path, schema: type[T], *, kind: str, version: int, hint: str) -> T:
    """Read a file of format `version`. `kind` names it in errors, and `hint` says how to replace a bad one."""
    try:
        content = path.read_text(encoding="utf-8-sig")
        require_format(path, kind, msgspec.json.decode(content, type=_Header).format, version)
        return msgspec.json.decode(content, type=schema)
    except OSError as error:
        raise StoredFileError(f"{path}: {error.strerror}", hint) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoredFileError(f"{path}: damaged, or not a valid {kind} ({first_line(error)})", hint) from error


def require_format(path: Path, kind: str, found: object, version: int) -> None:
    if found != version:
        raise StoredFileError(f"{path}: {kind} format {found}, but this release reads {version}", "upgrade biasfix")


def json_bytes(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_json(path: Path, value: object) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(json_bytes(value))
