"""Find gender bias in Chinese and English text, say what kind it is, and rewrite it away.

The names in `__all__` are the public interface; the subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from biasfix.errors import BiasfixError
from biasfix.generating.selfdebias import SelfDebias
from biasfix.pipeline import Pipeline, load
from biasfix.records import Bias, Candidate, Edit, Record, Rewrite, Span

if TYPE_CHECKING:
    from biasfix.audits.subject import load_model
    from biasfix.generating.processor import SelfDebiasLogitsProcessor
    from biasfix.swapping.swap import swap

__version__ = "0.1.0"
__all__ = [
    "Bias",
    "BiasfixError",
    "Candidate",
    "Edit",
    "Pipeline",
    "Record",
    "Rewrite",
    "SelfDebias",
    "SelfDebiasLogitsProcessor",
    "Span",
    "load",
    "load_model",
    "swap",
]
# Imported on first use: torch alone takes seconds.
_LATE = {"SelfDebiasLogitsProcessor": "generating.processor", "load_model": "audits.subject", "swap": "swapping.swap"}


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(import_module(f"biasfix.{_LATE[name]}"), name)
    raise AttributeError(f"module 'biasfix' has no attribute {name!r}")
