"""Find gender bias in Chinese and English text, say what kind it is, and rewrite it away.

The names in `__all__` are the public interface; the subpackages are internal.
"""

from typing import TYPE_CHECKING, Any

from biasfix.errors import BiasfixError
from biasfix.generating.selfdebias import SelfDebias
from biasfix.pipeline import Pipeline, load
from biasfix.records import Bias, Candidate, Edit, Record, Rewrite, Span

if TYPE_CHECKING:
    from biasfix.generating.processor import SelfDebiasLogitsProcessor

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
]


def __getattr__(name: str) -> Any:
    if name == "SelfDebiasLogitsProcessor":  # it needs torch, which takes seconds to import
        from biasfix.generating.processor import SelfDebiasLogitsProcessor

        return SelfDebiasLogitsProcessor
    raise AttributeError(f"module 'biasfix' has no attribute {name!r}")
