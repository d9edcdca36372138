"""Single files from the Hugging Face hub, or from the mirror that HF_ENDPOINT names."""

import os
import re
from functools import cache
from pathlib import Path

import huggingface_hub
import tenacity
from huggingface_hub import constants
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError

from biasfix.core.checksums import is_intact
from biasfix.core.errors import DownloadError, first_line
from biasfix.core.progress import log

_MAX_PROBE_SECONDS = 30
_SHA256 = re.compile(r"[0-9a-f]{64}")


def download_file(model: str, revision: str | None, name: str, sha256: str | None = None) -> Path | None:
    """The file's path in the cache, or None if the model has no such file. A cached answer opens no connection.

    A damaged file is downloaded again, and stays until its replacement has arrived.
    """
    try:
        cached = huggingface_hub.try_to_load_from_cache(model, name, revision=revision)
    except HFValidationError:  # no model can have that name
        return None
    if not isinstance(cached, str | None):  # it records that the file does not exist
        return None
    if cached and not _is_damaged(Path(cached), sha256):
        return Path(cached)
    path = _download(model, revision, name, is_damaged=bool(cached))
    if path and _is_damaged(path, sha256):
        hint = "try again, set HF_ENDPOINT to another mirror, or pass a folder that holds the model"
        raise DownloadError(f"{model}/{name}: what was downloaded has the wrong checksum", hint)
    if cached:
        log.warning("%s/%s: the cached copy was damaged, and has been downloaded again", model, name)
    return path


def _is_damaged(path: Path, sha256: str | None) -> bool:
    """The hub's client links each large file to one that is named for its SHA-256, where the system has links."""
    expected = sha256 or (path.readlink().name if path.is_symlink() else "")
    return bool(_SHA256.fullmatch(expected)) and not is_intact(path, expected)


def _download(model: str, revision: str | None, name: str, *, is_damaged: bool) -> Path | None:
    problem = f"{model}/{name}: {'damaged' if is_damaged else 'not on this machine'}"
    if os.environ.get("HF_ENDPOINT") and "HF_HUB_DISABLE_XET" not in os.environ:
        constants.HF_HUB_DISABLE_XET = True  # Xet would fetch large files from its own host, and not from the mirror
    # The client raises its HTTP library's errors as well as its own, so no narrower class covers them.
    try:
        _probe(model, revision)
    except Exception as error:
        raise _download_error(problem, error) from error
    try:
        return Path(huggingface_hub.hf_hub_download(model, name, revision=revision, force_download=is_damaged))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:
        if _status(error) != 404:
            raise _download_error(problem, error) from error
    _record_missing(model, revision, name)
    return None


@cache
@tenacity.retry(
    stop=tenacity.stop_after_attempt(3) | tenacity.stop_after_delay(5), wait=tenacity.wait_fixed(0.5), reraise=True
)
def _probe(model: str, revision: str | None) -> None:
    """Fail within seconds if the hub is out of reach. A download would retry in silence for over six minutes."""
    url = huggingface_hub.hf_hub_url(model, "config.json", revision=revision)
    huggingface_hub.get_hf_file_metadata(url, timeout=min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_PROBE_SECONDS))


def _record_missing(model: str, revision: str | None, name: str) -> None:
    """Record a mirror's plain 404 in the cache, as the client does for the hub's, so that later runs work offline."""
    if config := download_file(model, revision, "config.json"):
        marker = config.parents[2] / ".no_exist" / config.parent.name / name
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def _status(error: BaseException) -> int | None:
    """The HTTP status behind an error of the client, if a server answered at all."""
    return getattr(getattr(error.__cause__, "response", None) or getattr(error, "response", None), "status_code", None)


def _download_error(problem: str, error: Exception) -> DownloadError:
    status = _status(error)
    cause = f"status {status}" if status else first_line(error.__cause__ or error)
    hint = "check the network, set HF_ENDPOINT to a mirror, or copy HF_HOME from a machine that ran `biasfix download`"
    if constants.HF_HUB_OFFLINE:
        cause = "HF_HUB_OFFLINE is set"
    elif status in (401, 403, 404):
        hint = "check the name and HF_ENDPOINT, or set HF_TOKEN for a private model"
    elif isinstance(error, OSError) and error.filename:
        hint = "check that the folder in HF_HOME can be written and has free space"
    server = constants.ENDPOINT.rpartition("@")[2]  # without a mirror's password
    return DownloadError(f"{problem}, and cannot be downloaded from {server} ({cause})", hint)
