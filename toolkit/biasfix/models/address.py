"""A model server's address and key, as the user gave them."""

import ipaddress
import os
from contextlib import suppress

import urllib3

from biasfix.core.defaults import URL
from biasfix.core.errors import UsageError

KEY_VARIABLES = {"vllm": "VLLM_API_KEY", "chat": "BIASFIX_API_KEY"}  # by engine; vLLM's own serves both of its ends


def checked_url(url: str, engine: str) -> str:
    try:
        parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
    except ValueError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host or parts.auth or parts.query:
        raise UsageError("--url: not a valid address", f"write it as {URL}, and put a key in {KEY_VARIABLES[engine]}")
    return parts._replace(fragment=None).url.rstrip("/")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def api_key(engine: str) -> str:
    key = os.environ.get(KEY_VARIABLES[engine], "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLES[engine]}: it holds characters that a request cannot carry", "set it again")
    return key
