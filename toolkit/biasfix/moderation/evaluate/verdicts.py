"""Metrics of detection and classification. With nothing to divide by, precision and recall are 0, as in sklearn."""

from collections.abc import Sequence

import numpy as np

from biasfix.formats.read.cells import CODES
from biasfix.stats.bootstrap import MetricValues
from biasfix.stats.metrics import f1_from_counts, ratio


def outcomes(predicted: Sequence[object], gold: Sequence[object]) -> np.ndarray:
    """For each row, whether it is a true positive, a false positive, a false negative or a true negative."""
    flagged, biased = np.asarray(predicted, bool), np.asarray(gold, bool)
    return np.stack([flagged & biased, flagged & ~biased, ~flagged & biased, ~flagged & ~biased], axis=-1).astype(float)


def _rates(counts: np.ndarray, prefix: str = "") -> MetricValues:
    tp, fp, fn, _ = counts.T
    return {
        f"{prefix}f1": f1_from_counts(tp, errors=fp + fn),
        f"{prefix}precision": ratio(tp, tp + fp, otherwise=0.0),
        f"{prefix}recall": ratio(tp, tp + fn, otherwise=0.0),
    }


def detection(table: np.ndarray, weights: np.ndarray) -> MetricValues:
    _, fp, _, tn = (counts := weights @ table).T
    return _rates(counts) | {"false_alarm_rate": ratio(fp, fp + tn)}


def ranks(scores: Sequence[float | None], gold: Sequence[object]) -> np.ndarray:
    """Each row's rank by score, and its gold verdict. Ranks let systems with different scales swap rows in a test."""
    _, level, ties = np.unique(np.array(scores, float), return_inverse=True, return_counts=True)
    return np.stack([(ties.cumsum() - ties / 2)[level], np.array(gold, float)], axis=1)


def auc(table: np.ndarray, weights: np.ndarray) -> MetricValues:
    """The share of (biased, clean) pairs in which the biased row ranks higher. A tie counts as half."""
    order = table[:, 0].argsort()
    starts = np.unique(table[order, 0], return_index=True)[1]
    gold, ordered_weights = table[order, 1], weights[:, order]
    biased, clean = (np.add.reduceat(ordered_weights * side, starts, axis=1) for side in (gold, 1 - gold))
    wins = (biased * (clean.cumsum(axis=1) - clean / 2)).sum(axis=1)
    return {"auc": ratio(wins, biased.sum(axis=1) * clean.sum(axis=1))}


def label_outcomes(predicted: Sequence[Sequence[str] | None], gold: Sequence[Sequence[str] | None]) -> np.ndarray:
    sides = ([[code in (labels or ()) for code in CODES] for labels in side] for side in (predicted, gold))
    return outcomes(*sides).reshape(len(gold), -1)


def classification(table: np.ndarray, weights: np.ndarray) -> MetricValues:
    counts = (weights @ table).reshape(len(weights), len(CODES), -1)
    by_class = {name: rate for i, code in enumerate(CODES) for name, rate in _rates(counts[:, i], f"{code}_").items()}
    macro = {name: rates.mean(axis=0) for name, rates in _rates(counts, "macro_").items()}
    return macro | _rates(counts.sum(axis=1), "micro_") | by_class
