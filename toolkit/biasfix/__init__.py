"""Find gender bias in Chinese and English text, say what kind it is, and rewrite it away.

The names in `__all__` are the public interface; the subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from biasfix.core.errors import BiasfixError
from biasfix.core.records import Bias, Candidate, Edit, Record, Rewrite, Span
from biasfix.core.version import __version__ as __version__
from biasfix.models.self_debias import SelfDebias
from biasfix.moderation.pipeline import Pipeline, load

if TYPE_CHECKING:
    from biasfix.lm.generate.processor import SelfDebiasLogitsProcessor
    from biasfix.lm.model.language_model import load_model
    from biasfix.text.swap.swap import swap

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
_LATE = {
    "SelfDebiasLogitsProcessor": "lm.generate.processor",
    "load_model": "lm.model.language_model",
    "swap": "text.swap.swap",
}


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(import_module(f"biasfix.{_LATE[name]}"), name)
    raise AttributeError(f"module 'biasfix' has no attribute {name!r}")
