"""Values from any format, as JSON and as a cell's text."""

import base64
from datetime import date, time
from typing import Any

import simplejson


def _spelled(value: Any) -> str:
    """What JSON has no type for."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


_OPTIONS: dict[str, Any] = {"ensure_ascii": False, "allow_nan": True, "encoding": None, "default": _spelled}
_ENCODER, _STRICT = simplejson.JSONEncoder(**_OPTIONS), simplejson.JSONEncoder(**_OPTIONS, ignore_nan=True)


def as_json(value: Any) -> str:
    """JSON has no NaN or infinity, so one from another format becomes null."""
    return _STRICT.encode(value)


def as_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return _spelled(value) if (spelled := _ENCODER.encode(value)).startswith('"') else spelled


def whole(text: str) -> str:
    """With half an emoji spelled out, since no file in UTF-8 can hold it."""
    return text.encode(errors="backslashreplace").decode()
