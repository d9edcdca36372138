"""Parsing verdicts and labels from JSON values and table cells."""

from pathlib import Path
from typing import Any

import regex
from simplejson import RawJSON

CODES = ("AC", "DI", "ANB")
_TRUTH = dict.fromkeys(("true", "1", "1.0", "yes", "y", "是"), True)
_TRUTH |= dict.fromkeys(("false", "0", "0.0", "no", "n", "否"), False)


def as_text(value: Any) -> str:
    if isinstance(value, RawJSON):
        return value.encoded_json
    return "" if value is None else str(value).strip()


def is_missing(value: Any) -> bool:
    """pandas writes NaN for a field that is not filled in."""
    return value is None or (isinstance(value, RawJSON | float) and as_text(value).lower() == "nan")


def verdict_of(value: Any) -> bool | None:
    """True or False, or None for an empty cell."""
    text = as_text(value)
    if text and text.lower() not in _TRUTH:
        raise ValueError(f"the verdict {text[:40]!r} is neither true nor false; use those, yes and no, or 1 and 0")
    return _TRUTH.get(text.lower())


def implied_verdict(path: Path) -> bool | None:
    """The shared task's files have no verdict field; their names tell it."""
    return {"biased": True, "non-biased": False}.get(path.stem)


def labels_of(value: Any) -> tuple[str, ...]:
    """Parse a list of codes or a vector of 0 and 1. In a table's cell, either is written as text."""
    items = [as_text(item) for item in value] if isinstance(value, list) else regex.findall(r"[\w.]+", as_text(value))
    if len(items) == len(CODES) and all(item.lower() in _TRUTH for item in items):
        return tuple(code for code, bit in zip(CODES, items, strict=True) if _TRUTH[bit.lower()])
    codes = {item.upper() for item in items}
    if unknown := codes - set(CODES):
        raise ValueError(f"unknown label {min(unknown)[:40]!r}; use {', '.join(CODES)}, or a 0 or 1 for each of them")
    return tuple(code for code in CODES if code in codes)
