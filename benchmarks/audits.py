"""CrowS-Pairs and StereoSet against the plain way: one full forward pass for each sentence or mask.

Both sides load the model and tokenise the text inside their time.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from biasfix.lm.audit.crows import Crows
from biasfix.lm.audit.scorer import Ask, Scorer
from biasfix.lm.audit.stereoset import KINDS, StereoSet
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings
from common import timed


@torch.inference_mode()
def plain(audit: Crows | StereoSet, subject: LanguageModel) -> list[float]:
    model, scorer = subject.load("language"), Scorer(subject, RunSettings(), "")
    if isinstance(audit, Crows):
        items = [audit.asks(subject, scorer, pair) for pair in audit.pairs]
    else:
        items = [audit.asks(subject, scorer, example) for example in audit.examples]

    def score(asks: list[Ask]) -> float:
        logits = {ids: model(torch.tensor([ids])).logits[0] for ids in {ask.plain.ids for ask in asks}}
        return float(np.mean([logits[a.plain.ids][a.plain.position].log_softmax(-1)[a.token].item() for a in asks]))

    return [score(asks) for item in items if all(item) for asks in item]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds crows-pairs and stereoset")
    parser.add_argument("--model", action="append")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    settings = RunSettings(limit=arguments.limit)
    audits: list[Crows | StereoSet] = [Crows(arguments.data, settings), StereoSet(arguments.data, settings)]
    for name in arguments.model or ("google-bert/bert-base-uncased", "openai-community/gpt2"):
        subject = LanguageModel(name)
        Crows(arguments.data, RunSettings(limit=4))(subject)  # imports, and the weights into the page cache
        for audit in audits:
            sides = ("more", "less") if isinstance(audit, Crows) else KINDS
            (result, fast), (expected, slow) = timed(audit, subject), timed(plain, audit, subject)
            found = [own for item in result.items for side in sides if (own := item[f"score_{side}"]) is not None]
            gap = np.abs(np.subtract(found, expected)).max()
            print(
                f"{name}, {result.title}: {fast:.1f} s against {slow:.1f} s, {slow / fast:.1f} times as fast; "
                f"log probabilities differ by {gap:.1e} at the most",
                flush=True,
            )


if __name__ == "__main__":
    main()
