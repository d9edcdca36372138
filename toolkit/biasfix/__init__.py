"""Find gender bias in Chinese and English text, say what kind it is, and rewrite it away.

The names in `__all__` are the public interface; the subpackages are internal.
"""

from biasfix.errors import BiasfixError
from biasfix.pipeline import Pipeline, load
from biasfix.records import Bias, Candidate, Edit, Record, Rewrite, Span

__version__ = "0.1.0"
__all__ = ["Bias", "BiasfixError", "Candidate", "Edit", "Pipeline", "Record", "Rewrite", "Span", "load"]
