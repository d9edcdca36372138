"""Checks and conversions that the public functions share."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath

P = ParamSpec("P")
T = TypeVar("T")


def accepts_numpy(function: Callable[P, T]) -> Callable[P, T]:
    """Turn NumPy and pandas arguments into plain numbers and lists, which can be hashed and stored as JSON."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else value

    @wraps(function)
    def call(*values: Any, **keywords: Any) -> T:
        return function(*map(plain, values), **{name: plain(value) for name, value in keywords.items()})

    return call


def as_list(values: StrPath | Iterable[StrPath] | None) -> list[str]:
    """A repeatable option's values. In Python, a single value needs no list around it."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values or [])]


def only_one(flag: str, values: Sequence[str] | None) -> str | None:
    """Refuse a second value, where taking only the last would leave input unread in silence."""
    if values and len(set(values)) > 1:
        raise UsageError(f"{flag}: this command takes only one", "run it once for each")
    return values[0] if values else None


def require_range(flag: str, value: float | None, lowest: float, highest: float = math.inf) -> None:
    """Refuse a number outside the range, and NaN. None stands for the default, and is allowed."""
    if value is not None and not (lowest <= value <= highest and value != math.inf):
        allowed = f"{lowest} or more" if highest == math.inf else f"a number from {lowest} to {highest}"
        raise UsageError(f"{flag} {value}: out of range", f"pass {allowed}")


def require_choice(flag: str, value: str | None, choices: Iterable[str], *, optional: bool = False) -> None:
    """Refuse a value that is not one of the choices. If `optional`, None is allowed too."""
    if value not in list(choices) and not (optional and value is None):
        raise UsageError(f"{flag} {value}: unknown", f"choose from {', '.join(choices)}")
