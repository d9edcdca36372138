"""Downloading data sets. A file gets its final name only when it is complete and verified."""

import os
import ssl
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote
from urllib.request import getproxies, proxy_bypass

import truststore
import urllib3

from biasfix.core.arguments import as_list, public_function
from biasfix.core.errors import DownloadError, UsageError, first_line
from biasfix.core.files import atomic, data_folder
from biasfix.core.locks import exclusive
from biasfix.core.progress import Progress, log, no_progress
from biasfix.formats.download.sources import DEFAULT_URL, PinnedFile, blob_id, sources

_RETRY = urllib3.Retry(connect=2, read=2, status=2, other=0, status_forcelist=(429, *range(500, 600)), backoff_factor=1)
_HINT = "check the network, name a mirror with --url, or set BIASFIX_DATA to a folder that holds the data"


@public_function
def fetch_data(
    names: str | Sequence[str], *, url: str = DEFAULT_URL, progress: Progress = no_progress
) -> dict[str, Path]:
    """Download and verify the named data sets, or "all", from `url`. Return each set's folder by its name.

    In the cache, a damaged file is downloaded again. Under BIASFIX_DATA, no file is ever replaced.
    """
    sets = sources()
    names = as_list(names)
    if unknown := [name for name in names if name not in (*sets, "all")]:
        raise UsageError(f"{unknown[0]}: no such data set", f"choose from {', '.join(sets)}, or all")
    if not url.startswith(("https://", "http://")):
        raise UsageError(f"--url {url}: not valid", "pass an address that starts with https:// or http://")
    return {name: _fetch_set(name, sets[name], url, progress) for name in (sets if "all" in names else names)}


def _fetch_set(name: str, files: list[PinnedFile], url: str, progress: Progress) -> Path:
    folder = data_folder() / name
    missing = [pin for pin in files if not (folder / pin.file).is_file() or blob_id(folder / pin.file) != pin.blob]
    verified = {folder / pin.file for pin in files if pin not in missing}
    present = {path for path in folder.rglob("[!.]*") if path.is_file()}
    if os.environ.get("BIASFIX_DATA") and missing and present - verified:
        message = "%s is used as your own copy and left unverified; missing, or different from the source: %s"
        log.warning(message, folder, ", ".join(pin.file for pin in missing))
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder if missing else None):  # a complete set may be on a read-only disk
        for done, pin in enumerate(missing, 1):
            address = "/".join([url.rstrip("/"), pin.repository, pin.commit, quote(pin.path)])
            (folder / pin.file).parent.mkdir(parents=True, exist_ok=True)
            with atomic(folder / pin.file) as scratch:
                scratch.write_bytes(_download(address))
                if blob_id(scratch) != pin.blob:
                    raise DownloadError(
                        f"{address}: not the expected content, so it was not kept", "retry, or use --url"
                    )
            progress(name, done, len(missing))
    return folder


def _download(address: str) -> bytes:
    try:
        with _pool(urllib3.util.parse_url(address)) as pool:
            response = pool.request("GET", address, retries=_RETRY, timeout=30, decode_content=False)
    except urllib3.exceptions.HTTPError as error:
        cause = getattr(error, "reason", error)
        is_cut = isinstance(cause, urllib3.exceptions.ProtocolError)
        reason = "the answer was cut short" if is_cut else first_line(cause)
        raise DownloadError(f"{address}: cannot download ({reason})", _HINT) from error
    if response.status != 200:
        raise DownloadError(f"{address}: cannot download (HTTP {response.status})", _HINT)
    return response.data


def _pool(address: urllib3.util.Url) -> urllib3.PoolManager:
    """Follow https_proxy and no_proxy, which urllib3 itself ignores."""
    certificates = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # python.org's Python for macOS has none of its own
    if not (proxy := getproxies().get(address.scheme or "")) or proxy_bypass(address.netloc or ""):
        return urllib3.PoolManager(ssl_context=certificates)
    parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=parts.auth and unquote(parts.auth))
    return urllib3.ProxyManager(parts.url, proxy_headers=headers, ssl_context=certificates)
