"""Sentence vectors."""

import numpy as np

from biasfix.lm.model.forward import ModelRunner
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings


def embed(subject: LanguageModel, inputs: list[Ids], settings: RunSettings, stage: str) -> np.ndarray:
    """The mean of each input's final hidden states, those of special tokens included."""
    passes, total = ModelRunner(subject.load(None), not subject.masked, settings.inference_batch_size), len(set(inputs))
    means = {}
    for ids, hidden in passes.whole(inputs):
        means[ids] = hidden.mean(0).cpu().numpy()
        settings.progress(stage, len(means), total)
    return np.array([means[ids] for ids in inputs])
