"""Shipped files, and writes that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

StrPath = str | os.PathLike[str]


def shipped(path: str) -> Path:
    """A file of prompts/ or data/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "_shipped" / path if (package / "_shipped").is_dir() else package.parents[1] / path


def cache_folder() -> Path:
    """Where derived files are kept. All of it can be deleted and is then made again."""
    folder = Path(os.environ.get("BIASFIX_CACHE") or platformdirs.user_cache_dir("biasfix"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def data_folder() -> Path:
    """Where `data fetch` puts public data sets."""
    return Path(os.environ.get("BIASFIX_DATA") or cache_folder() / "data")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
