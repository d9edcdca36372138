"""Calibrating a critic: fitting the weights that make its confidence the chance that a judge accepts a draft."""

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.progress import log
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import ConfidenceWeights
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.critic import Signals
from biasfix.moderation.train.examples import Example

_MIN_DRAFTS = 50  # accepted ones, and refused ones


def calibrate_critics(pack: Pack, langs: list[str], held_out: list[Example]) -> Pack:
    """Fit the critics of `langs` to the judged drafts of the sentences that the experts flag, and save the pack."""
    engine = LocalEngine(pack, "int8", BATCH_SIZE)
    detector = Detector(pack.manifest, engine, threshold=None)
    critics = dict(pack.manifest.critics or {})
    for lang in langs:
        rows = [row for row in held_out if row.lang == lang and row.rewrite and row.surprise is not None]
        verdicts = [analysis.bias(label_all=False) for analysis in detector.analyze([row.text for row in rows])]
        flagged = [(row, bias.score or 0) for row, bias in zip(rows, verdicts, strict=True) if bias.biased]
        critiques = engine.criticize(lang, [(row.text, row.rewrite or "") for row, _ in flagged])
        judged = [
            (Signals.of(logits, row.surprise or 0, score, row.text), row.verdict == "accepted")
            for (row, score), logits in zip(flagged, critiques, strict=True)
            if logits
        ]
        if weights := fit_confidence(judged):
            critics[lang] = replace(critics[lang], confidence=weights)
        else:
            log.info(f"{lang}: under {_MIN_DRAFTS} held-out drafts of each class, so the critic is not calibrated")
    return pack.saved_as(replace(pack.manifest, critics=critics))


def fit_confidence(judged: list[tuple[Signals, bool]]) -> ConfidenceWeights | None:
    """None for too few drafts, or for a critic whose opinion does not rise with acceptance."""
    accepted = np.array([verdict for _, verdict in judged])
    if min(accepted.sum(), len(accepted) - accepted.sum()) < _MIN_DRAFTS:
        return None
    model = LogisticRegression().fit([signals for signals, _ in judged], accepted)
    weights = dict(zip(Signals._fields, model.coef_[0].round(3).tolist(), strict=True))
    return (
        ConfidenceWeights(**weights, constant=round(float(model.intercept_[0]), 3)) if weights["critic"] > 0 else None
    )
