"""The random forest, and the predictors that its importances rule out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from biasfix.stats.strategies import CUES, DIFFERING, Step


def forest(values: np.ndarray, classes: np.ndarray, trees: int, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    fitted = RandomForestClassifier(trees, max_features="sqrt", n_jobs=-1, random_state=seed % 2**32)
    return fitted.fit(values, classes).set_params(n_jobs=1)  # threads would add up the votes in any order


def ruled_out(step: Step, names: Sequence[str], importances: np.ndarray) -> list[str]:
    """`importances` has a column for each name. Its one row is for telling the group, or each group has a row."""
    from scipy.stats import rankdata

    ranks = rankdata(-importances, axis=1)
    if step in CUES:
        gone = ranks[0] <= len(names) * CUES[step] // 100
    else:
        gone = np.ptp(ranks, axis=0) >= max(1, len(names) // DIFFERING[step])
    return [name for name, out in zip(names, gone, strict=True) if out]
