"""Detection on the development set of EDOS (Kirk et al. 2023), against the labels that people gave it."""

import argparse
import json
from pathlib import Path

from sklearn.metrics import f1_score, roc_auc_score

import biasfix


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("posts", type=Path, help="JSON Lines with `text` and `sexist`")
    options.add_argument("--pack", default="default")
    arguments = options.parse_args()
    posts = list(map(json.loads, arguments.posts.read_bytes().splitlines()))
    truth = [post["sexist"] for post in posts]
    verdicts = [record.bias for record in biasfix.load(arguments.pack).detect(post["text"] for post in posts)]
    auc = roc_auc_score(truth, [bias.score or 0 for bias in verdicts])
    print(f"{len(posts)} posts: AUC {auc:.3f}, F1 {f1_score(truth, [bool(bias.biased) for bias in verdicts]):.3f}")


if __name__ == "__main__":
    main()
