"""Find gender bias in Chinese and English text, say what kind it is, and rewrite it away.

The names in `__all__` are the public interface; the subpackages are internal. docs/python.md describes them.
"""

from importlib import import_module
from typing import Any

from biasfix.core.extras import has_extra, require_extra
from biasfix.core.version import __version__ as __version__

# Each public name is imported on first use, so that `import biasfix` stays quick. __init__.pyi gives their types.
_NAMES = {
    "core.errors": [
        "BiasfixError",
        "DownloadError",
        "InputError",
        "MissingExtraError",
        "ModelError",
        "OutputError",
        "ServerError",
        "StoredFileError",
        "UsageError",
    ],
    "core.records": ["Bias", "Candidate", "Edit", "Record", "Rewrite", "Span", "Term", "Words"],
    "formats.download.api": ["fetch_data"],
    "lm.audit.api": ["audit", "compare"],
    "lm.debias.api": ["debias"],
    "lm.generate.api": ["generate"],
    "lm.generate.processor": ["SelfDebiasLogitsProcessor"],
    "lm.model.language_model": ["load_model"],
    "models.self_debias": ["SelfDebias"],
    "moderation.calibrate": ["calibrate"],
    "moderation.engines.vllm.serving": ["serve"],
    "moderation.evaluate.api": ["score"],
    "moderation.jobs.api": ["classify_files", "detect_files", "rewrite_files"],
    "moderation.jobs.swap": ["swap_files"],
    "moderation.nlpcc.api": ["submit"],
    "moderation.packs.pack": ["download"],
    "moderation.pipeline": ["Pipeline", "load"],
    "moderation.report.api": ["report"],
    "moderation.train.api": ["train"],
    "tables.fairness.api": ["fairness"],
    "tables.rebalance.api": ["rebalance"],
    "text.swap.swap": ["swap"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
_NEED_TORCH = ("SelfDebiasLogitsProcessor", "load_model")
# Without torch those two are not listed, so that help() and `import *` still work.
__all__ = [name for name in _MODULES if name not in _NEED_TORCH or has_extra("torch")]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'biasfix' has no attribute {name!r}")
    if name in _NEED_TORCH:
        require_extra("torch", f"biasfix.{name}")
    return getattr(import_module(f"biasfix.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
