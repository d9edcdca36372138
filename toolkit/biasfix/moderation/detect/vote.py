"""From the experts' probabilities to a decision."""

from dataclasses import dataclass

import numpy as np

from biasfix.moderation.packs.manifest import VERDICT


@dataclass(frozen=True)
class Vote:
    biased: bool
    score: float
    votes: int
    experts: int
    labels: tuple[str, ...]  # the kinds of bias if it is biased; never empty
    label_scores: dict[str, float]


def count(probabilities: np.ndarray, labels: list[str], thresholds: dict[str, float]) -> Vote:
    """Decide on one sentence from an array of shape (experts, 1 + labels).

    The median reaches a threshold when most experts do; an even split is settled by the two nearest the middle.
    """
    probabilities = probabilities.round(4)  # decide on the figures that are shown
    score, *medians = (round(float(median), 4) for median in np.median(probabilities, axis=0))
    label_scores = dict(zip(labels, medians, strict=True))
    return Vote(
        biased=score >= thresholds[VERDICT],
        score=score,
        votes=int((probabilities[:, 0] >= thresholds[VERDICT]).sum()),
        experts=len(probabilities),
        labels=choose_labels(label_scores, thresholds),
        label_scores=label_scores,
    )


def choose_labels(scores: dict[str, float], thresholds: dict[str, float]) -> tuple[str, ...]:
    """Those that reach their threshold, or else the highest."""
    reached = tuple(label for label in scores if scores[label] >= thresholds[label])
    return reached or (max(scores, key=scores.__getitem__),)
