"""Bringing a set's files into the data folder. A file gets its name only once it is whole and verified."""

import os
import time
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.files import atomic, cache_folder
from biasfix.formats.download.sources import Source, blob_id

_LARGEST = 100 << 20  # bytes; GitHub holds no larger file
_PAUSES = (1.0, 3.0)  # seconds before each further try
_SILENCE = 30  # seconds


def fetch(name: str, files: list[Source], url: str, say: Callable[[str], None]) -> Path:
    """The set's folder. In the cache, a damaged file is fetched again; under BIASFIX_DATA, nothing is replaced."""
    own = os.environ.get("BIASFIX_DATA")
    folder = (Path(own) if own else cache_folder() / "data") / name
    lacking = [source for source in files if not _is_good(folder / source.file, source)]
    good = {folder / source.file for source in files if source not in lacking}
    present = {path for path in folder.rglob("[!.]*") if path.is_file()}
    if own and lacking and present - good:
        unlike = ", ".join(source.file for source in lacking)
        say(f"{folder} is taken for your own copy and left unverified; absent or unlike the source: {unlike}")
        return folder
    for source in lacking:
        address = "/".join([url.rstrip("/"), source.repository, source.commit, quote(source.path)])
        (folder / source.file).parent.mkdir(parents=True, exist_ok=True)
        with atomic(folder / source.file) as scratch:
            _download(address, scratch)
            if not _is_good(scratch, source):
                raise BiasfixError(f"{address}: not the expected content, so it was not kept; try again, or use --url")
    return folder


def _is_good(path: Path, source: Source) -> bool:
    return path.is_file() and blob_id(path) == source.blob


def _download(address: str, path: Path) -> None:
    for pause in (*_PAUSES, None):
        with path.open("wb") as out:
            try:
                with urlopen(address, timeout=_SILENCE) as answer:
                    content = answer.read(_LARGEST + 1)
                    if len(content) <= _LARGEST and answer.length:
                        raise HTTPException("the answer was cut short")
            except (OSError, HTTPException, ValueError) as error:
                lasting = isinstance(error, HTTPError) and error.code < 500 and error.code != 429
                if pause is None or lasting:
                    raise BiasfixError(
                        f"{address}: cannot download ({first_line(error)}); check the network, name a mirror with "
                        "--url, or set BIASFIX_DATA to a folder that holds the data"
                    ) from error
            else:
                out.write(content)
                return
        time.sleep(pause)
