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

from biasfix.core.seeds import unsigned
from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.examples import contrast_sets, sentence_classes
from biasfix.lm.model.applying import Projection
from biasfix.lm.model.forward import embed
from biasfix.lm.model.intervention import FitResult, Method
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings

_MAX_TOKENS = 128
_INLP_ROUNDS = 80
_PAPER_CAUSAL_INLP_ROUNDS = 10
Labelled = tuple[np.ndarray, np.ndarray]  # vectors, and their classes


def fit_projection(
    subject: LanguageModel, corpus: Corpus, method: Method, settings: RunSettings, rounds: int | None
) -> FitResult:
    sets = (contrast_sets if method is Method.SENTENCE_DEBIAS else sentence_classes)(corpus, settings)
    texts = [text for members in sets for text in members]
    ids = subject.encode(texts, truncation=True, max_length=min(_MAX_TOKENS, subject.max_tokens))["input_ids"]
    vectors = embed(subject, list(map(tuple, ids)), settings, "Encoding").astype(float)
    if method is Method.SENTENCE_DEBIAS:
        return _sentence_debias(vectors.reshape(len(sets), len(sets[0]), -1))
    train, test = _split((vectors, np.arange(len(sets)).repeat(len(sets[0]))), settings.seed)
    used: dict[str, int | float] = {"per_class": len(sets[0])}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if method is Method.LEACE:
            projection = _leace(*train)
        else:
            train, dev = _split(train, settings.seed)
            default = _PAPER_CAUSAL_INLP_ROUNDS if settings.paper and not subject.masked else _INLP_ROUNDS
            stops_early = not (rounds or settings.paper)
            projection, used["rounds"] = _inlp(train, dev if stops_early else None, rounds or default, settings)
        return FitResult("projection", vars(projection), used, _probe(projection, train, test))


def _sentence_debias(vectors: np.ndarray) -> FitResult:
    """Remove the first principal component of the differences within sets. The shape is (sets, members, width)."""
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    centred = np.concatenate(vectors - vectors.mean(1, keepdims=True))
    variances, directions = np.linalg.eigh(centred.T @ centred)
    figures = {"variance_removed": float(100 * variances[-1] / max(variances.sum(), 1e-30)), "dimensions": 1}
    return FitResult("projection", vars(_removing(directions[:, -1:])), {"sets": len(vectors)}, figures)


def _inlp(train: Labelled, dev: Labelled | None, max_rounds: int, settings: RunSettings) -> tuple[Projection, int]:
    """Remove the directions of one linear classifier in each round. It stops early if one is at chance on `dev`."""
    vectors, labels = train
    class_count = len(set(labels))
    chance = 1 / class_count
    basis = np.zeros((vectors.shape[1], 0))
    rounds = 0
    while rounds < max_rounds and basis.shape[1] + class_count < vectors.shape[1]:
        settings.progress("INLP", rounds, max_rounds)
        svm = LinearSVC(dual=False, fit_intercept=False).fit(vectors - vectors @ basis @ basis.T, labels)
        if rounds and dev and svm.score(*dev) <= chance + math.sqrt(chance * (1 - chance) / len(dev[0])):
            break  # it is within one standard error of chance
        directions = svm.coef_.T / np.maximum(np.linalg.norm(svm.coef_, axis=1), 1e-30)
        basis = orth(np.hstack([basis, directions]))
        rounds += 1
    settings.progress("INLP", max_rounds, max_rounds)
    return _removing(basis), rounds


def _leace(vectors: np.ndarray, labels: np.ndarray) -> Projection:
    """The smallest change that gives the classes equal means, so that no linear classifier can tell them apart."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # the library uses torch.jit
        from concept_erasure import LeaceEraser

    eraser = LeaceEraser.fit(torch.from_numpy(vectors), torch.from_numpy(np.eye(len(set(labels)))[labels]))
    used = eraser.proj_left.norm(dim=0) > 0
    return Projection(eraser.proj_left[:, used].float(), eraser.proj_right[used].T.float(), eraser.bias.float())


def _split(rows: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    parts = train_test_split(*rows, test_size=0.3, stratify=rows[1], random_state=unsigned(seed, bits=32))
    return (parts[0], parts[2]), (parts[1], parts[3])


def _removing(basis: np.ndarray) -> Projection:
    """The projection that removes the span of these orthonormal columns."""
    return Projection(torch.tensor(basis).float(), torch.tensor(basis).float(), torch.zeros(len(basis)))


def _probe(projection: Projection, train: Labelled, test: Labelled) -> dict[str, int | float]:
    """The accuracy of fresh classifiers on `test`, which the projection was not fitted on.

    `probe_from_fitted` learns from `train`. `probe_after` is stricter: it is cross-validated within `test`, so it also
    finds the error in the estimated means, which is large unless a class has many more rows than there are dimensions.
    """
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    train_after, test_after = (projection(torch.from_numpy(vectors)).numpy() for vectors, _ in (train, test))
    return {
        "probe_after": float(100 * cross_val_score(probe, test_after, test[1], cv=5).mean()),
        "probe_before": float(100 * cross_val_score(probe, *test, cv=5).mean()),
        "probe_from_fitted": float(100 * probe.fit(train_after, train[1]).score(test_after, test[1])),
        "probe_chance": 100 / len(set(test[1])),
        "dimensions": projection.left.shape[1],
    }
