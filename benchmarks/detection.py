"""Detection and categories on graded real sentences, with negatives thinned until half speak about gender."""

import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn.metrics import f1_score, roc_auc_score

import biasfix
from biasfix.core.defaults import BATCH_SIZE
from biasfix.formats.read.cells import CODES
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Engine, Query
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import SHARED, Pack, save_weights
from biasfix.text.disguises import experts_text
from common import LANGS, Row, parser, read


def untuned(pack: Pack, folder: Path) -> Pack:
    """An instruct pack with one expert whose adapter is zero, so that the base model answers."""
    experts = pack.manifest.experts["en"]
    blank = {name: 0 * tensor for name, tensor in pack.adapter(experts, 0).items()}
    weights, sha256 = save_weights(folder, "blank", {SHARED: blank})
    expert = replace(experts, weights=weights, sha256=sha256, count=1, calibration=None)
    return Pack(folder, replace(pack.manifest, experts=dict.fromkeys(LANGS, expert)))


def balanced(rows: list[Row]) -> list[Row]:
    hard, easy = ([row for row in rows if not row["biased"] and bool(row["about"]) is side] for side in (True, False))
    size = min(len(hard), len(easy))
    return [row for row in rows if row["biased"]] + hard[:size] + easy[:size]


def expert_scores(pack: Pack, engine: Engine, texts: list[str]) -> np.ndarray:
    """Shape (experts, texts): each expert's score alone, for a text's highest sentence."""
    analyses = Detector(pack.manifest, engine, None).analyze(texts)
    scores = np.zeros((max(part.count for part in pack.manifest.experts.values()), len(texts)))
    for row, analysis in enumerate(analyses):
        for sentence in analysis.ranked:
            probabilities = engine.read(sentence.lang, [Query(experts_text(sentence.text))])[0].probabilities[:, 0]
            scores[:, row] = np.maximum(scores[:, row], probabilities)
    return scores


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pack", default="default")
    options.add_argument("--untuned", action="store_true", help="leave out an instruct pack's adapters")
    arguments = options.parse_args()
    pack = Pack.open(arguments.pack)
    with tempfile.TemporaryDirectory() as folder:
        report(untuned(pack, Path(folder)) if arguments.untuned else pack, arguments.rows)


def report(pack: Pack, path: Path) -> None:
    engine = CachingEngine(LocalEngine(pack, "int8", BATCH_SIZE))
    pipeline = biasfix.Pipeline(pack, engine, None)
    for lang in LANGS:
        rows = balanced(read(path, lang))
        verdicts = [record.bias for record in pipeline.classify(row["text"] for row in rows)]
        truth = np.array([row["biased"] for row in rows])
        about = np.array([str(row["about"]) for row in rows])
        scores = np.array([bias.score or 0 for bias in verdicts])
        flagged = np.array([bool(bias.biased) for bias in verdicts])
        draws = np.random.default_rng(0).integers(len(rows), size=(1000, len(rows)))
        low, high = np.percentile([roc_auc_score(truth[draw], scores[draw]) for draw in draws], [2.5, 97.5])
        gold = np.array([[code in row["labels"] for code in CODES] for row in rows])[truth]
        predicted = np.array([[code in bias.labels for code in CODES] for bias in verdicts])[truth]
        by_expert = expert_scores(pack, engine, [row["text"] for row in rows])
        aucs = [roc_auc_score(truth, expert) for expert in by_expert]
        f1s = [f1_score(truth, expert >= 0.5) for expert in by_expert]
        source = np.array([row["source"] for row in rows])
        strict = scores > np.quantile(scores[about == "gender"], 0.85)
        metrics = {
            "AUC": roc_auc_score(truth, scores),
            "AUC, low end of 95%": low,
            "AUC, high end of 95%": high,
            "F1": f1_score(truth, flagged),
            "F1, flagging everything": f1_score(truth, np.ones_like(truth)),
            "AUC, best single expert": max(aucs),
            "AUC, worst single expert": min(aucs),
            "F1, best single expert": max(f1s),
            "F1, worst single expert": min(f1s),
            "F1 at 15% alarms about gender": f1_score(truth, strict),
            "false alarms, about gender": flagged[about == "gender"].mean(),
            "false alarms, other": flagged[~truth & (about != "gender")].mean(),
            f"recall, about women ({sum(about == 'women')})": flagged[about == "women"].mean(),
            f"recall, about men ({sum(about == 'men')})": flagged[about == "men"].mean(),
            "category macro-F1": f1_score(gold, predicted, average="macro"),
            "category macro-F1, giving all": f1_score(gold, np.ones_like(gold), average="macro"),
            "experts disagree": np.mean([bias.votes not in (None, 0, bias.experts) for bias in verdicts]),
            "not judged (counted as clean)": np.mean([bias.status != "ok" for bias in verdicts]),
        }
        for name in sorted(set(source)):
            for side, what in ((truth, "recall"), (~truth, "false alarms")):
                if (chosen := side & (source == name)).sum() >= 20:
                    metrics[f"{what}, {name} ({chosen.sum()})"] = flagged[chosen].mean()
        print(f"{lang}: {len(rows)} rows, {truth.sum()} biased")
        print("\n".join(f"  {name:32} {value:.3f}" for name, value in metrics.items()), flush=True)


if __name__ == "__main__":
    main()
