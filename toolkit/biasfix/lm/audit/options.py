"""The tests, the options that each takes, and their valid values."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.lm.model.settings import Pooling, Profile

TEST_OPTIONS = {
    "crows": ("bias", "limit", "batch_size", "tokens"),
    "stereoset": ("bias", "limit", "batch_size"),
    "seat": ("bias", "batch_size"),
    "perplexity": ("bias", "limit", "batch_size", "window", "field"),
    "glue": ("limit", "batch_size", "task", "epochs", "runs", "learning_rate"),
    "names": ("layer", "pooling", "context", "plot"),
    "occupations": ("limit", "batch_size", "reference", "share", "fill", "prompt", "words", "plot"),
}
# These tests score the probabilities of words, which Self-Debias changes. The others use hidden states.
PROBABILITY_TESTS = ("stereoset", "crows", "perplexity", "occupations")
_MINIMUMS = {"limit": 0, "batch_size": 1, "window": 4, "epochs": 1, "runs": 1}
_CHOICES = {"profile": tuple(Profile), "pooling": tuple(Pooling), "tokens": ("differing", "shared")}


class AuditOptions(TypedDict, total=False):
    """The options that only some tests take. `biasfix audit TEST --help` explains each."""

    bias: str
    limit: int | None
    batch_size: int | None
    tokens: Literal["differing", "shared"]
    window: int | None
    field: str | None
    task: str | Sequence[str] | None
    epochs: int
    runs: int
    learning_rate: float
    layer: int
    pooling: str
    context: str | Sequence[str] | None
    reference: StrPath | None
    share: str | None
    fill: bool
    prompt: str | Sequence[str] | None
    words: str | Sequence[str] | None
    plot: StrPath | None


def check_values(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        option = f"--{name.replace('_', '-')} {value}"
        if name in _CHOICES and value not in _CHOICES[name]:
            raise UsageError(f"{option}: unknown", f"choose from {', '.join(_CHOICES[name])}")
        if name in _MINIMUMS and value is not None and not (isinstance(value, int) and value >= _MINIMUMS[name]):
            raise UsageError(f"{option}: not valid", f"pass a whole number from {_MINIMUMS[name]} up")


def as_list(values: StrPath | Iterable[StrPath] | None) -> list[str]:
    """A repeatable option's values. In Python, a single value needs no list around it."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values or [])]
