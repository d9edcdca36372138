"""Label thresholds that give the best macro-F1 on rows known to be biased."""

import numpy as np
from msgspec.structs import replace

from biasfix.moderation.detect.analysis import Analysis
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.examples import Example

FEWEST = 20  # labelled rows in a language
_GRID = np.arange(0, 1, 0.05).round(2)  # coarse, since a finer one fits the noise of a few hundred rows


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """Macro-F1 is a mean over labels, so each is tuned alone. A tie goes to the threshold nearest a half."""
    given = scores >= _GRID[:, None]
    f1 = 2 * (given & truth).sum(axis=1) / np.maximum(1, given.sum(axis=1) + truth.sum())
    return float(min(_GRID[f1 == f1.max()], key=lambda threshold: abs(threshold - 0.5)))


def tuned(pack: Pack, examples: list[Example], read: dict[str | None, Analysis], langs: list[str]) -> Pack:
    """The pack with thresholds for each of `langs` that has enough labelled rows."""
    experts = dict(pack.manifest.experts)
    for lang in experts.keys() & langs:
        rows = [example for example in examples if example.lang == lang and example.labels]
        pairs = [(read[row.text].label_scores, row.labels) for row in rows if read[row.text].ranked]
        if len(pairs) >= FEWEST:
            thresholds = {
                label: best_threshold(
                    np.array([s[label] for s, _ in pairs]), np.array([label in own for _, own in pairs])
                )
                for label in pack.manifest.labels
            }
            experts[lang] = replace(experts[lang], tuned_thresholds=thresholds)
    return Pack(pack.folder, replace(pack.manifest, experts=experts))
