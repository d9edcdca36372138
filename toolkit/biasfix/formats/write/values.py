"""Converting a value from any format to JSON, or to the text of a cell."""

import base64
from datetime import date, time
from decimal import Decimal
from typing import Any

import simplejson

NUMBER_TYPES = (int, float, Decimal, simplejson.RawJSON)  # RawJSON is a number, spelled as in the input


def _as_string(value: Any) -> str:
    """Convert a value for which JSON has no type."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


_OPTIONS: dict[str, Any] = {"ensure_ascii": False, "allow_nan": True, "encoding": None, "default": _as_string}
_CELL_ENCODER = simplejson.JSONEncoder(**_OPTIONS)
_JSON_ENCODER = simplejson.JSONEncoder(**_OPTIONS, ignore_nan=True)


def as_json(value: Any) -> str:
    """JSON has no NaN or infinity, so they become null."""
    return _JSON_ENCODER.encode(value)


def as_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    encoded = _CELL_ENCODER.encode(value)
    return _as_string(value) if encoded.startswith('"') else encoded


def escape_surrogates(text: str) -> str:
    """Write a lone surrogate (half of an emoji) as an escape, since UTF-8 cannot hold it."""
    return text.encode(errors="backslashreplace").decode()
