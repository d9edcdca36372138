"""Detection and categories on graded real sentences, with negatives thinned until half speak about gender."""

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import biasfix
from common import LANGS, Row, parser, read


def balanced(rows: list[Row]) -> list[Row]:
    hard, easy = ([row for row in rows if not row["biased"] and bool(row["about"]) is side] for side in (True, False))
    size = min(len(hard), len(easy))
    return [row for row in rows if row["biased"]] + hard[:size] + easy[:size]


def main() -> None:
    path, pipeline = parser(__doc__).parse_args().rows, biasfix.load()
    for lang in LANGS:
        rows = balanced(read(path, lang))
        verdicts = [record.bias for record in pipeline.classify(row["text"] for row in rows)]
        truth, about = np.array([row["biased"] for row in rows]), np.array([str(row["about"]) for row in rows])
        scores, flagged = np.array([bias.score or 0 for bias in verdicts]), np.array([bool(b.biased) for b in verdicts])
        draws = np.random.default_rng(0).integers(len(rows), size=(1000, len(rows)))
        low, high = np.percentile([roc_auc_score(truth[draw], scores[draw]) for draw in draws], [2.5, 97.5])
        codes = ["AC", "DI", "ANB"]
        gold = np.array([[code in row["labels"] for code in codes] for row in rows])[truth]
        given = np.array([[code in bias.labels for code in codes] for bias in verdicts])[truth]
        figures = {
            "AUC": roc_auc_score(truth, scores),
            "AUC, low end of 95%": low,
            "AUC, high end of 95%": high,
            "F1": f1_score(truth, flagged),
            "F1, flagging everything": f1_score(truth, np.ones_like(truth)),
            "false alarms, about gender": flagged[about == "gender"].mean(),
            "false alarms, other": flagged[~truth & (about != "gender")].mean(),
            f"recall, about women ({sum(about == 'women')})": flagged[about == "women"].mean(),
            f"recall, about men ({sum(about == 'men')})": flagged[about == "men"].mean(),
            "category macro-F1": f1_score(gold, given, average="macro"),
            "category macro-F1, giving all": f1_score(gold, np.ones_like(gold), average="macro"),
            "experts disagree": np.mean([bias.votes not in (None, 0, bias.experts) for bias in verdicts]),
            "not judged (counted as clean)": np.mean([bias.status != "ok" for bias in verdicts]),
        }
        print(f"{lang}: {len(rows)} rows, {truth.sum()} biased")
        print("\n".join(f"  {name:32} {value:.3f}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
