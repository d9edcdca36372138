"""SentenceDebias (Liang et al., 2020), INLP (Ravfogel et al., 2020) and LEACE (Belrose et al., 2023)."""

import math
import warnings

import numpy as np
import torch
from scipy.linalg import orth
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from biasfix.lm.model.applying import Projection
from biasfix.lm.model.embedding import embed
from biasfix.lm.model.intervention import Fitted
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings

_LENGTH = 128  # tokens
_ROUNDS, _CAUSAL_ROUNDS = 80, 10
Rows = tuple[np.ndarray, np.ndarray]  # vectors, and their classes


def sentence_debias(subject: LanguageModel, sets: list[list[str]], settings: RunSettings) -> Fitted:
    """Removes the first principal component of the differences within the sets."""
    vectors = _vectors(subject, sets, settings)
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    centred = np.concatenate(vectors - vectors.mean(1, keepdims=True))
    variances, directions = np.linalg.eigh(centred.T @ centred)
    figures = {"variance_removed": float(100 * variances[-1] / max(variances.sum(), 1e-30)), "dimensions": 1}
    return Fitted("projection", vars(_orthogonal(directions[:, -1:])), {"sets": len(sets)}, figures)


def inlp(subject: LanguageModel, classes: list[list[str]], settings: RunSettings, rounds: int | None) -> Fitted:
    """Removes one linear classifier's directions after another. Unless told how many, the sound one stops at chance."""
    rest, held = _split(_labelled(subject, classes, settings), settings.seed)
    (vectors, labels), (dev, dev_labels) = _split(rest, settings.seed)
    most = rounds or (_CAUSAL_ROUNDS if settings.paper and not subject.masked else _ROUNDS)
    chance, width = 1 / len(classes), vectors.shape[1]
    near_chance = chance + math.sqrt(chance * (1 - chance) / len(dev))
    basis, done = np.zeros((width, 0)), 0
    while done < most and basis.shape[1] + len(classes) < width:
        settings.progress("INLP", done, most)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(dual=False, fit_intercept=False).fit(vectors - vectors @ basis @ basis.T, labels)
        if done and not (rounds or settings.paper) and svm.score(dev, dev_labels) <= near_chance:
            break
        weights = svm.coef_.T / np.maximum(np.linalg.norm(svm.coef_, axis=1), 1e-30)
        basis, done = orth(np.hstack([basis, weights])), done + 1
    settings.progress("INLP", most, most)
    return _probed(_orthogonal(basis), (vectors, labels), held, {"per_class": len(classes[0]), "rounds": done})


def leace(subject: LanguageModel, classes: list[list[str]], settings: RunSettings) -> Fitted:
    """The least change after which the classes have equal means, so that no linear classifier can tell them apart."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about its own use of torch.jit
        from concept_erasure import LeaceEraser

    (vectors, labels), held = _split(_labelled(subject, classes, settings), settings.seed)
    eraser = LeaceEraser.fit(torch.from_numpy(vectors), torch.from_numpy(np.eye(len(classes))[labels]))
    used = eraser.proj_left.norm(dim=0) > 0
    parts = eraser.proj_left[:, used], eraser.proj_right[used].T, eraser.bias
    return _probed(Projection(*(own.float() for own in parts)), (vectors, labels), held, {"per_class": len(classes[0])})


def _vectors(subject: LanguageModel, lists: list[list[str]], settings: RunSettings) -> np.ndarray:
    texts = [text for own in lists for text in own]
    ids = subject.encode(texts, truncation=True, max_length=min(_LENGTH, subject.max_tokens))["input_ids"]
    return (
        embed(subject, list(map(tuple, ids)), settings, "Encoding").astype(float).reshape(len(lists), len(lists[0]), -1)
    )


def _labelled(subject: LanguageModel, classes: list[list[str]], settings: RunSettings) -> Rows:
    return np.concatenate(_vectors(subject, classes, settings)), np.arange(len(classes)).repeat(len(classes[0]))


def _split(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    parts = train_test_split(*rows, test_size=0.3, stratify=rows[1], random_state=seed % 2**32)
    return (parts[0], parts[2]), (parts[1], parts[3])


def _orthogonal(basis: np.ndarray) -> Projection:
    return Projection(torch.tensor(basis).float(), torch.tensor(basis).float(), torch.zeros(len(basis)))


def _probed(projection: Projection, fitted: Rows, held: Rows, settings: dict[str, int | float]) -> Fitted:
    """Fresh classifiers, tested on rows that the projection has not seen.

    The usual one learns from the rows that it was fitted on. The stricter one learns from unseen rows too, and so finds
    the error in the groups' estimated means, which is large unless each has many more rows than there are dimensions.
    """
    (vectors, labels), probe = held, make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    after, seen = (projection(torch.from_numpy(own)).numpy() for own in (vectors, fitted[0]))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        strict, before = (cross_val_score(probe, own, labels, cv=5).mean() for own in (after, vectors))
        usual = probe.fit(seen, fitted[1]).score(after, labels)
    figures = {
        "probe_after": float(100 * strict),
        "probe_before": float(100 * before),
        "probe_from_fitted": float(100 * usual),
        "probe_chance": 100 / len(set(labels)),
        "dimensions": projection.left.shape[1],
    }
    return Fitted("projection", vars(projection), settings, figures)
