import numpy as np

from biasfix.moderation.engines import Query


def probabilities(engine, lang, sentences):
    """The full pass on each sentence alone, with shape (sentences, experts, 1 + labels)."""
    return np.array([reading.probabilities for reading in engine.read(lang, list(map(Query, sentences)))])
