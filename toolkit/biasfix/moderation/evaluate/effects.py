"""What overlap cannot see: whether a rewrite changed the text, removed the bias, and kept the meaning and the facts."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import Pipeline
from biasfix.moderation.rewrite.checks.facts import Facts, numbers
from biasfix.moderation.rewrite.checks.form import is_copy
from biasfix.stats.bootstrap import MetricValues
from biasfix.stats.metrics import ratio
from biasfix.text.normalization import HAN, normalize

# In a table, each figure has two columns: a row's value, and whether the row counts towards the figure.


def shares(names: Sequence[str], table: np.ndarray, weights: np.ndarray) -> MetricValues:
    sums = weights @ table
    return {name: ratio(sums[:, 2 * index], sums[:, 2 * index + 1]) for index, name in enumerate(names)}


def _share(holds: bool, counts: object) -> tuple[bool, bool]:
    return holds and bool(counts), bool(counts)


class Surface:
    NAMES = ("changed", "numbers_kept")

    def __init__(self, sources: Sequence[str]) -> None:
        self._sources = [(source, set(numbers(source))) for source in sources]

    def table(self, rewrites: Sequence[str]) -> np.ndarray:
        rows = [
            (bool(new.strip()) and not is_copy(old, new), True, *_share(bool(had) and had <= set(numbers(new)), had))
            for (old, had), new in zip(self._sources, rewrites, strict=True)
        ]
        return np.array(rows, float)


class Judged:
    """Always int8, so that a figure does not depend on whether there is a GPU."""

    NAMES = ("no_longer_flagged", "similarity", "names_kept")

    def __init__(self, sources: Sequence[str], pack: Pack) -> None:
        engine = LocalEngine(pack, "int8", BATCH_SIZE)
        self._sources, self._engine, self._pipeline = sources, engine, Pipeline(pack, engine, None)
        self._facts = Facts(hub.tokenizer(pack.rewriter.base))
        self._names = cache(lambda text: self._facts.names(text, "zh" if HAN.search(text) else "en"))
        self._seen: dict[str, tuple[bool | None, np.ndarray]] = {}
        self.signature = f"pack:{digest(pack.manifest)}|precision:int8"

    def table(self, rewrites: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys([*self._sources, *rewrites]) if text not in self._seen]:
            verdicts = [record.bias.biased for record in self._pipeline.detect(new)]
            vectors = self._engine.embed([normalize(text) for text in new])
            self._seen |= zip(new, zip(verdicts, vectors, strict=True), strict=True)
        return np.array([self._row(old, new) for old, new in zip(self._sources, rewrites, strict=True)], float)

    def _row(self, old: str, new: str) -> tuple[float, ...]:
        (was, before), (still, after) = self._seen[old], self._seen[new]
        similarity = float(np.clip(before @ after, 0, 1)) if new.strip() else 0.0
        names = self._names(old)
        # An emptied text, or one in another language, is not judged, and so does not count as fixed.
        return *_share(still is False, was), similarity, True, *_share(self._facts.contains(new, names), names)
