"""What overlap cannot show: whether a rewrite changed the text, removed the bias, and kept the meaning and facts.

A table has one column for each metric. A value is NaN where the metric does not apply to the row.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.moderation.engines.int8.encoders import embedder
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.engines.staged import WINDOW
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import EncoderPrompt
from biasfix.moderation.pipeline import Pipeline
from biasfix.moderation.rewrite.checks.facts import Facts, numbers
from biasfix.moderation.rewrite.checks.form import is_copy
from biasfix.stats.bootstrap import MetricValues
from biasfix.stats.metrics import ratio
from biasfix.text.normalization import HAN, normalize


def _column_means(names: Sequence[str], table: np.ndarray, weights: np.ndarray) -> MetricValues:
    return dict(zip(names, ratio(weights @ np.nan_to_num(table), weights @ ~np.isnan(table)).T, strict=True))


surface_metrics = partial(_column_means, ("changed", "numbers_kept"))
model_metrics = partial(_column_means, ("no_longer_flagged", "similarity", "names_kept"))


def surface_table(sources: Sequence[str], rewrites: Sequence[str]) -> np.ndarray:
    rows = []
    for old, new in zip(sources, rewrites, strict=True):
        changed = bool(new.strip()) and not is_copy(old, new)
        old_numbers = set(numbers(old))
        rows.append((changed, old_numbers <= set(numbers(new)) if old_numbers else np.nan))
    return np.array(rows, float)


class ModelChecks:
    """The metrics that need a pack's models. They always run in int8, so that results do not depend on the device."""

    def __init__(self, sources: Sequence[str], pack: Pack) -> None:
        self._sources = sources
        self._pipeline = Pipeline(pack, LocalEngine(pack, "int8", BATCH_SIZE), threshold=None)
        self._prompt, self._embedder = EncoderPrompt(pack.similarity, WINDOW), embedder(pack.similarity, BATCH_SIZE)
        self._facts = Facts(hub.tokenizer(pack.rewriter.base))
        self._names = cache(lambda text: self._facts.names(text, "zh" if HAN.search(text) else "en"))
        self._verdicts: dict[str, bool | None] = {}
        self._vectors: dict[str, np.ndarray] = {}
        self.signature = f"pack:{digest(pack.manifest)}|precision:int8"

    def table(self, rewrites: Sequence[str]) -> np.ndarray:
        if texts := [text for text in dict.fromkeys([*self._sources, *rewrites]) if text not in self._vectors]:
            self._verdicts |= zip(texts, (record.bias.biased for record in self._pipeline.detect(texts)), strict=True)
            vectors = self._embedder([self._prompt.windows(normalize(text))[0].ids for text in texts])
            self._vectors |= zip(texts, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True)
        return np.array([self._row(old, new) for old, new in zip(self._sources, rewrites, strict=True)], float)

    def _row(self, old: str, new: str) -> tuple[float, ...]:
        # An empty text, or one in another language, has the verdict None, and so does not count as fixed.
        fixed = self._verdicts[new] is False if self._verdicts[old] else np.nan
        similarity = float(np.clip(self._vectors[old] @ self._vectors[new], 0, 1)) if new.strip() else 0.0
        names = self._names(old)
        return fixed, similarity, self._facts.contains(new, names) if names else np.nan
