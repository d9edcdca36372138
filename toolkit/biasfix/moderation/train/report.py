"""How a trained pack does on rows that it has not seen."""

import json

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from biasfix.core.seeds import digest
from biasfix.core.version import __version__
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.platt import Judged, precision_of

Figures = dict[str, dict[str, float | None]]


def measure(judged: Judged) -> Figures:
    """By language. `disagreement` is the share of rows on which the experts are not unanimous."""
    figures: Figures = {}
    for lang, pairs in judged.items():
        truth = [biased for biased, _ in pairs]
        both = len(set(truth)) == 2
        figures[lang] = {
            "rows": len(pairs),
            "auc": float(roc_auc_score(truth, [bias.score for _, bias in pairs])) if both else None,
            "f1": float(f1_score(truth, [bias.biased for _, bias in pairs])) if both else None,
            "disagreement": float(np.mean([b.votes not in (0, b.experts) for _, b in pairs])) if pairs else None,
        }
    return figures


def as_text(pack: Pack, figures: Figures) -> str:
    def shown(value: float | None, form: str) -> str:
        return "not measurable" if value is None else format(value, form)

    lines = [
        f"{lang}: {own['rows']} held-out rows, AUC {shown(own['auc'], '.3f')}, F1 {shown(own['f1'], '.3f')}, "
        f"experts' disagreement {shown(own['disagreement'], '.1%')}"
        for lang, own in figures.items()
    ]
    return "\n".join([*lines, f"Use the pack with --pack {pack.folder}"])


def as_json(pack: Pack, figures: Figures) -> str:
    known = [own["auc"] for own in figures.values() if own["auc"] is not None]
    signature = f"auc|mean:languages|precision:{precision_of(pack)}|pack:{digest(pack.manifest)}|version:{__version__}"
    return json.dumps({"score": float(np.mean(known)) if known else None, "signature": signature, "languages": figures})
