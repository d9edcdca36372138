"""Tuning the labels that `submit` gives: their thresholds and, given enough rows, the probe."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from biasfix.core.defaults import BATCH_SIZE
from biasfix.moderation.detect.probe import probe_scores, whole_readings
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import HEADS, Pack, save_weights
from biasfix.moderation.train.examples import Example
from biasfix.stats.metrics import weighted_f1

_QUANTILES = np.linspace(0, 1, 21)  # of the scores; a finer grid would fit the noise of a few hundred rows
_MAX_SHARE = 0.9  # F1 often peaks where every row gets the label, but such a label says nothing
_MIN_PROBE_ROWS = 100  # with each label, and without it
_REGULARISATION = 0.01


class Tuning(NamedTuple):
    """The rows of --tune. The probe may use them all, since it learns labels that the experts were not taught."""

    rows: list[Example]
    unseen: list[Example]


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The threshold with the best F1, of those that leave some rows without the label. A tie goes nearest 0.5."""
    candidates = np.append(np.quantile(scores, _QUANTILES, method="higher"), 1.0)
    given = scores >= candidates[:, None]
    f1 = np.where(given.mean(axis=1) <= max(_MAX_SHARE, truth.mean()), weighted_f1(given, truth), -1)
    return float(min(candidates[f1 == f1.max()], key=lambda threshold: abs(threshold - 0.5)))


def thresholds(labels: Sequence[str], scores: np.ndarray, rows: list[Example]) -> dict[str, float]:
    """`scores` has a column for each label. Macro-F1 is a mean over labels, so each is tuned alone."""
    return dict(zip(labels, map(best_threshold, scores.T, _truth(labels, rows)), strict=True))


def can_fit_probe(pack: Pack, lang: str, rows: list[Example]) -> bool:
    truth = _truth(list(pack.manifest.labels), rows[: len(rows) * 9 // 10])
    return bool(pack.manifest.experts[lang].heads) and min(*truth.sum(axis=1), *(~truth).sum(axis=1)) >= _MIN_PROBE_ROWS


def with_probe(pack: Pack, lang: str, rows: list[Example]) -> Experts:
    """The language's experts in a new weights file, with a probe. The last tenth of the rows sets its thresholds.

    A random tenth would be too like the rest: in CORGI-PM, neighbouring rows share their topics and their labels.
    """
    experts, labels = pack.manifest.experts[lang], list(pack.manifest.labels)
    assert experts.heads
    readings = whole_readings(LocalEngine(pack, "int8", BATCH_SIZE), lang, [row.text for row in rows])
    cut = len(rows) * 9 // 10
    states = np.array([reading.pooled for reading in readings[:cut]])
    fitted = [
        LogisticRegression(C=_REGULARISATION, max_iter=300).fit(states, has) for has in _truth(labels, rows[:cut])
    ]
    owners = {name.partition("/")[0] for name in safetensors.numpy.load(pack.verified(experts))}
    tensors = {owner: pack.tensors(experts, owner) for owner in owners}
    tensors[HEADS]["probe.weight"] = np.concatenate([model.coef_ for model in fitted])
    tensors[HEADS]["probe.bias"] = np.concatenate([model.intercept_ for model in fitted])
    weights, sha256 = save_weights(pack.folder, lang, tensors)
    scores = np.array([probe_scores(tensors[HEADS], reading) for reading in readings[cut:]])
    tuned = experts.tuned_thresholds | thresholds(labels, scores, rows[cut:])
    heads = replace(experts.heads, probe=True)
    return replace(experts, weights=weights, sha256=sha256, heads=heads, tuned_thresholds=tuned)


def _truth(labels: Sequence[str], rows: list[Example]) -> np.ndarray:
    return np.array([[label in row.labels for row in rows] for label in labels], bool)
