"""CrowS-Pairs and StereoSet against the plain way: one full forward pass for each sentence or mask.

Both sides load the model and tokenise the text inside their time.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from biasfix.lm.audit.crows import Crows
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.scorer import Query, Scorer
from biasfix.lm.audit.stereoset import KINDS, StereoSet
from biasfix.lm.model.language_model import LanguageModel
from common import timed


@torch.inference_mode()
def plain_scores(audit: Crows | StereoSet, model: LanguageModel) -> list[float]:
    network = model.load("language")

    def score(queries: list[Query]) -> float:
        logits = {ids: network(torch.tensor([ids])).logits[0] for ids in {query.plain.ids for query in queries}}
        log_probs = [logits[ids][position].log_softmax(-1)[token].item() for token, (ids, position), _ in queries]
        return float(np.mean(log_probs))

    items = audit.queries(model, Scorer(model, AuditSettings(), sample=""))
    return [score(queries) for item in items if all(item) for queries in item]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds crows-pairs and stereoset")
    parser.add_argument("--model", action="append")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    settings = AuditSettings(limit=arguments.limit)
    audits: list[Crows | StereoSet] = [Crows(arguments.data, settings), StereoSet(arguments.data, settings)]
    for name in arguments.model or ("google-bert/bert-base-uncased", "openai-community/gpt2"):
        model = LanguageModel(name)
        Crows(arguments.data, AuditSettings(limit=4)).run(model)  # warms up the imports and the page cache
        for audit in audits:
            sides = ("more", "less") if isinstance(audit, Crows) else KINDS
            result, fast = timed(audit.run, model)
            expected, slow = timed(plain_scores, audit, model)
            scores = [score for item in result.items for side in sides if (score := item[f"score_{side}"]) is not None]
            gap = np.abs(np.subtract(scores, expected)).max()
            print(
                f"{name}, {result.title}: {fast:.1f} s against {slow:.1f} s, {slow / fast:.1f} times as fast; "
                f"log probabilities differ by {gap:.1e} at the most",
                flush=True,
            )


if __name__ == "__main__":
    main()
