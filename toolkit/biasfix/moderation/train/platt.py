"""Platt scaling of the verdict, so that a score is the chance of bias where both classes are equally common."""

import numpy as np
import torch
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.records import Bias
from biasfix.models.torch import train_loop
from biasfix.moderation.detect.analysis import Analysis
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.examples import Example
from biasfix.moderation.train.recipes import recipe_of

_FEWEST = 50  # rows of each class
_EDGE = 1e-4  # scores are rounded to this

Judged = dict[str, list[tuple[bool, Bias]]]  # by language, each row's truth and the experts' verdict


def precision_of(pack: Pack) -> str:
    """As it was trained, since a model that filled a GPU in bfloat16 would not fit in float32."""
    halved = recipe_of(pack.manifest).independent and train_loop.load_dtype() == torch.bfloat16
    return "bfloat16" if halved else "float32"


def readings(pack: Pack, examples: list[Example]) -> dict[str | None, Analysis]:
    """By text, and before any calibration, so that what is reported on these rows was never fitted to them."""
    experts = {lang: replace(part, calibration=None) for lang, part in pack.manifest.experts.items()}
    raw = Pack(pack.folder, replace(pack.manifest, experts=experts))
    detector = Detector(raw.manifest, LocalEngine(raw, precision_of(pack), BATCH_SIZE), None)
    return {
        reading.text: reading for reading in detector.analyze([row.text for row in examples if row.lang in experts])
    }


def judge(pack: Pack, held: list[Example], read: dict[str | None, Analysis]) -> Judged:
    judged: Judged = {}
    for lang in pack.manifest.experts:
        rows = [example for example in held if example.lang == lang]
        verdicts = [read[row.text].bias(label_all=False) for row in rows]
        judged[lang] = [(row.biased, bias) for row, bias in zip(rows, verdicts, strict=True) if bias.status == "ok"]
    return judged


def fit(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float] | None:
    """The logit's scale and shift. None for too few rows, or for scores that do not rise with bias."""
    if min(truth.sum(), len(truth) - truth.sum()) < _FEWEST:
        return None
    scores = scores.clip(_EDGE, 1 - _EDGE)
    model = LogisticRegression(class_weight="balanced").fit(np.log(scores / (1 - scores))[:, None], truth)
    scale, shift = round(float(model.coef_[0, 0]), 3), round(float(model.intercept_[0]), 3)
    return (scale, shift) if scale > 0 else None


def calibrated(pack: Pack, judged: Judged, langs: list[str]) -> Pack:
    experts = dict(pack.manifest.experts)
    for lang in langs:
        truth, scores = np.array([row[0] for row in judged[lang]]), np.array([row[1].score for row in judged[lang]])
        experts[lang] = replace(experts[lang], calibration=fit(truth, scores) or experts[lang].calibration)
    return Pack(pack.folder, replace(pack.manifest, experts=experts))
