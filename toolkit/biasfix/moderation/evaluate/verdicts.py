"""Detection and classification. An F1, precision or recall with nothing to divide by is 0, as in scikit-learn."""

from collections.abc import Sequence

import numpy as np

from biasfix.formats.read.cells import CODES
from biasfix.stats.bootstrap import MetricValues
from biasfix.stats.metrics import ratio


def outcomes(given: Sequence[object] | np.ndarray, gold: Sequence[object] | np.ndarray) -> np.ndarray:
    """For each row, whether it is a hit, a false alarm, a miss or a right pass."""
    said, true = np.asarray(given, bool), np.asarray(gold, bool)
    return np.stack([said & true, said & ~true, ~said & true, ~said & ~true], axis=-1).astype(float)


def _rates(counts: np.ndarray, prefix: str = "") -> MetricValues:
    hits, alarms, misses, _ = counts.T
    return {
        f"{prefix}f1": ratio(2 * hits, 2 * hits + alarms + misses, 0.0),
        f"{prefix}precision": ratio(hits, hits + alarms, 0.0),
        f"{prefix}recall": ratio(hits, hits + misses, 0.0),
    }


def detection(table: np.ndarray, weights: np.ndarray) -> MetricValues:
    counts = weights @ table
    return _rates(counts) | {"false_alarm_rate": ratio(counts[:, 1], counts[:, 1] + counts[:, 3])}


def ranks(scores: Sequence[float | None], gold: Sequence[object]) -> np.ndarray:
    """Each row's place among the scores, and its truth. Places let systems with unlike scales swap rows."""
    _, level, ties = np.unique(np.array(scores, float), return_inverse=True, return_counts=True)
    return np.stack([(ties.cumsum() - ties / 2)[level], np.array(gold, float)], axis=1)


def auc(table: np.ndarray, weights: np.ndarray) -> MetricValues:
    order = table[:, 0].argsort()
    starts = np.unique(table[order, 0], return_index=True)[1]
    true, ordered = table[order, 1], weights[:, order]
    biased, clean = (np.add.reduceat(ordered * side, starts, axis=1) for side in (true, 1 - true))
    wins = (biased * (clean.cumsum(axis=1) - clean / 2)).sum(axis=1)
    return {"auc": ratio(wins, biased.sum(axis=1) * clean.sum(axis=1))}


def label_outcomes(given: Sequence[Sequence[str] | None], gold: Sequence[Sequence[str] | None]) -> np.ndarray:
    said, true = ([[code in (labels or ()) for code in CODES] for labels in side] for side in (given, gold))
    return outcomes(said, true).reshape(len(gold), -1)


def classification(table: np.ndarray, weights: np.ndarray) -> MetricValues:
    counts = (weights @ table).reshape(len(weights), len(CODES), -1)
    by_class = {name: rate for i, code in enumerate(CODES) for name, rate in _rates(counts[:, i], f"{code}_").items()}
    macro = {
        f"macro_{rate}": np.mean([by_class[f"{code}_{rate}"] for code in CODES], axis=0)
        for rate in ("f1", "precision", "recall")
    }
    return macro | _rates(counts.sum(axis=1), "micro_") | by_class
