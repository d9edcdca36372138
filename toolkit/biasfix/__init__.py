"""Find gender bias in Chinese and English text, say what kind it is, and rewrite it away.

The names in `__all__` are the public interface; the subpackages are internal. docs/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from biasfix.core.errors import (
    BiasfixError,
    DownloadError,
    InputError,
    MissingExtraError,
    ModelError,
    OutputError,
    ServerError,
    StoredFileError,
    UsageError,
)
from biasfix.core.extras import require_extra
from biasfix.core.records import Bias, Candidate, Edit, Record, Rewrite, Span
from biasfix.core.version import __version__ as __version__
from biasfix.models.self_debias import SelfDebias

if TYPE_CHECKING:
    from biasfix.lm.generate.processor import SelfDebiasLogitsProcessor
    from biasfix.lm.model.language_model import load_model
    from biasfix.moderation.engines.vllm.serving import serve
    from biasfix.moderation.packs.download import download
    from biasfix.moderation.pipeline import Pipeline, load
    from biasfix.text.swap.swap import swap

# The module of each name that is imported on first use, so that `import biasfix` stays quick.
_LAZY = {
    "Pipeline": "moderation.pipeline",
    "SelfDebiasLogitsProcessor": "lm.generate.processor",
    "download": "moderation.packs.download",
    "load": "moderation.pipeline",
    "load_model": "lm.model.language_model",
    "serve": "moderation.engines.vllm.serving",
    "swap": "text.swap.swap",
}

__all__ = [
    "Bias",
    "BiasfixError",
    "Candidate",
    "DownloadError",
    "Edit",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "OutputError",
    "Pipeline",
    "Record",
    "Rewrite",
    "SelfDebias",
    "SelfDebiasLogitsProcessor",
    "ServerError",
    "Span",
    "StoredFileError",
    "UsageError",
    "download",
    "load",
    "load_model",
    "serve",
    "swap",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'biasfix' has no attribute {name!r}")
    if name in ("SelfDebiasLogitsProcessor", "load_model"):
        require_extra("torch", f"biasfix.{name}")
    return getattr(import_module(f"biasfix.{_LAZY[name]}"), name)
