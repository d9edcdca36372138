"""Checks and conversions that the public functions share."""

import inspect
import math
import os
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from types import UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath

P = ParamSpec("P")
T = TypeVar("T")


def public_function(function: Callable[P, T]) -> Callable[P, T]:
    """Turn NumPy and pandas arguments into plain numbers and lists, which can be hashed and stored as JSON.

    If the call then fails, and an argument does not fit its annotation, a UsageError names that argument. Nothing is
    refused ahead, since values such as a group's number in place of its name do work.
    """

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else value

    @wraps(function)
    def call(*values: Any, **keywords: Any) -> T:
        values, keywords = tuple(map(plain, values)), {name: plain(value) for name, value in keywords.items()}
        try:
            return function(*values, **keywords)
        except (TypeError, AttributeError, ValueError) as error:
            for name, value, annotation in _annotated(function, values, keywords):
                if not _fits(value, annotation):
                    wanted = re.sub(r"(?:\w+\.)+", "", inspect.formatannotation(annotation))
                    raise UsageError(f"{name}={reprlib.repr(value)}: wrong type", f"pass {wanted}") from error
            raise

    return call


def _annotated(
    function: Callable[..., Any], values: tuple[Any, ...], keywords: dict[str, Any]
) -> list[tuple[str, Any, Any]]:
    """Each argument's name, value and annotation."""
    parameters = inspect.signature(function).parameters
    annotations = get_type_hints(function)
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and (options := get_args(annotations.pop(name, None))):
            annotations |= get_type_hints(options[0])  # Unpack[a TypedDict]
    given = dict(zip(parameters, values, strict=False)) | keywords
    return [(name, value, annotations[name]) for name, value in given.items() if name in annotations]


def _fits(value: Any, annotation: Any) -> bool:
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_fits(value, choice) for choice in inner)
    if kind is Literal:
        return isinstance(value, str)
    if kind in (Sequence, Iterable) and isinstance(value, Collection):
        return not is_table(value) and all(_fits(item, inner[0]) for item in value)
    return kind is Any or not isinstance(kind, type) or isinstance(value, int | float if kind is float else kind)


def is_table(value: object) -> bool:
    """A DataFrame or a dict, which as an iterable gives the names of its columns."""
    return isinstance(value, Mapping) or hasattr(type(value), "columns")


def as_list(values: StrPath | Iterable[StrPath] | None) -> list[str]:
    """A repeatable option's values. In Python, a single value needs no list around it."""
    if is_table(values):
        raise UsageError(f"a {type(values).__name__} in place of names or texts", "pass a list, or one of its columns")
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
