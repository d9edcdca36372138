"""The probe: a linear layer that labels a whole row by a shared task's conventions, which are not the experts'."""

from collections.abc import Sequence

import numpy as np

from biasfix.models.hub import Tensors
from biasfix.moderation.engines import Engine, Query, Reading
from biasfix.moderation.engines.staged import sigmoid
from biasfix.text.disguises import experts_text
from biasfix.text.surrogates import replace_surrogates


def whole_readings(engine: Engine, lang: str, texts: Sequence[str]) -> list[Reading]:
    return engine.read(lang, [Query(experts_text(replace_surrogates(text)), pooled=True) for text in texts])


def probe_scores(heads: Tensors, reading: Reading) -> np.ndarray:
    """Each label's score. Its log odds are the mean of the probe's and the experts', as the probe learns quirks too."""
    experts = np.median(reading.probabilities[:, 1:], axis=0)
    probed = heads["probe.weight"] @ np.array(reading.pooled) + heads["probe.bias"]
    return sigmoid((probed + np.log(experts) - np.log1p(-experts)) / 2)
