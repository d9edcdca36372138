"""Sentence vectors."""

import numpy as np

from biasfix.lm.model.forward import Passes
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import Settings


def embed(subject: LanguageModel, inputs: list[Ids], settings: Settings, stage: str) -> np.ndarray:
    """The mean of each input's final hidden states, those of special tokens included."""
    passes, total = Passes(subject.load(None), not subject.masked, settings.rows_at_once), len(set(inputs))
    means = {}
    for ids, hidden in passes.whole(inputs):
        means[ids] = hidden.mean(0).cpu().numpy()
        settings.progress(stage, len(means), total)
    return np.array([means[ids] for ids in inputs])
