"""Optional dependencies."""

from importlib.util import find_spec
from typing import Literal

from biasfix.core.errors import MissingExtraError

_MODULES = {
    "torch": ("torch", "transformers", "peft", "concept_erasure", "pypinyin"),
    "plots": ("matplotlib", "adjustText"),
    "ray": ("ray",),
    "chat": ("openai",),
}


def require_extra(extra: Literal["torch", "plots", "ray", "chat"], job: str) -> None:
    """Raise an error with the install command if `extra` is missing. Call it before importing the extra's modules."""
    if not has_extra(extra):
        raise missing_extra(extra, job)


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def missing_extra(extra: str, job: str) -> MissingExtraError:
    return MissingExtraError(
        f"{job} needs the {extra} extra, which is not installed",
        f'in a clone of biasfix, run: pip install ".[{extra}]" (if you use ./run: ./run install {extra})',
    )
