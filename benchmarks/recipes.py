"""Development AUC of the experts' shared adapter, with one thing changed at a time.

Every recipe trains for one epoch from the base model, on the same sample of the training rows.
"""

import argparse
import json
import random
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from biasfix.models.torch import train_loop
from biasfix.moderation.train.examples import Example, read_examples, unseen
from biasfix.moderation.train.experts import EncoderTrainer
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.options import TrainOptions
from biasfix.moderation.train.recipes import DEFAULT_ENCODERS, RECIPES

_PAIRS = {
    "zh": "男/女 他/她 爸/妈 父亲/母亲 丈夫/妻子 老公/老婆 儿子/女儿 哥/姐 弟/妹 爷爷/奶奶 先生/女士 娶/嫁",
    "en": "man/woman men/women male/female males/females boy/girl boys/girls he/she him/her his/her himself/herself "
    "husband/wife husbands/wives father/mother fathers/mothers dad/mom son/daughter brother/sister "
    "boyfriend/girlfriend",
}


def swapped(examples: list[Example], lang: str) -> list[Example]:
    """Copies with the gender words exchanged and the grade kept."""
    pairs = [pair.split("/") for pair in _PAIRS[lang].split()]
    other = dict(pairs) | {female: male for male, female in pairs}
    words = "|".join(sorted(other, key=len, reverse=True))
    word = re.compile(rf"(?<![其吉])(?:{words})" if lang == "zh" else rf"\b(?:{words})\b")
    copies = [replace(row, text=word.sub(lambda match: other[match[0]], row.text.lower())) for row in examples]
    return [copy for copy, row in zip(copies, examples, strict=True) if copy.text != row.text.lower()]


def public_labels(public: Path, lang: str) -> Iterator[Example]:
    """CORGI-PM and EDOS as their authors labelled them."""
    if lang == "zh":
        yield from read_examples([public / "corgi-pm/train/biased.json", public / "corgi-pm/train/non-biased.json"])
        return
    for row in map(json.loads, (public / "edos/train.jsonl").read_bytes().splitlines()):
        yield Example(row["text"], lang, bool(row["sexist"]), float(row["sexist"]), (), None, row["text"])


def dev_logits(lang: str, stages: list[list[Example]], dev: list[Example], frozen: float, seed: int) -> np.ndarray:
    """Train one adapter on each stage in turn, and return its logits for `dev`."""
    examples = dev + [row for stage in stages for row in stage]
    hyperparameters = replace(RECIPES["default"].experts, epochs=1)
    with tempfile.TemporaryDirectory() as folder:
        options = TrainOptions(folder=Path(folder), seed=seed)
        job = TrainingJob(lang, [lang], DEFAULT_ENCODERS[lang], examples, hyperparameters, options)
        trainer = EncoderTrainer(job, frozen)
        start = len(dev)
        for stage in stages:
            trainer.train_adapter(range(start, start + len(stage)))
            shutil.rmtree(job.checkpoints)  # or the next stage would resume this one
            start += len(stage)
    logits = np.zeros(len(dev))
    for batch in train_loop.batches(range(len(dev)), trainer.lengths, size=16, epochs=1, seed=0):
        with torch.no_grad(), train_loop.autocast():
            logits[batch] = trainer.logits(batch)[:, 0].float().cpu().numpy()
    return logits


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("rows", type=Path, help="the folder that data/assemble.py writes")
    options.add_argument("public", type=Path, help="the folder of public sets")
    options.add_argument("--lang", choices=list(_PAIRS), required=True)
    options.add_argument("--sample", type=int, default=1600)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    lang, size = arguments.lang, arguments.sample
    rng = random.Random(arguments.seed)
    train, dev, test = (
        [row for row in read_examples([arguments.rows / f"{split}.jsonl"]) if row.lang == lang]
        for split in ("train", "dev", "test")
    )
    rows = rng.sample(train, size)
    public = unseen(list(public_labels(arguments.public, lang)), dev + test)
    first = [row for side in (True, False) for row in rng.sample([r for r in public if r.biased is side], size // 2)]
    recipes = {
        "soft targets, top 8 layers": ([rows], 1 / 3),
        "hard targets": ([[replace(row, target=float(row.biased)) for row in rows]], 1 / 3),
        "top 4 layers": ([rows], 2 / 3),
        "all 12 layers": ([rows], 0),
        "gender-swapped copies added": ([rows + swapped(rows, lang)], 1 / 3),
        "public labels first": ([first, rows], 1 / 3),
    }
    truth = np.array([row.biased for row in dev])
    draws = np.random.default_rng(0).integers(len(dev), size=(500, len(dev)))
    reference = None
    for name, (stages, frozen) in recipes.items():
        logits = dev_logits(lang, stages, dev, frozen, arguments.seed)
        aucs = np.array([roc_auc_score(truth[draw], logits[draw]) for draw in draws])
        reference = aucs if reference is None else reference
        low, high = np.percentile(aucs - reference, [2.5, 97.5])
        print(
            f"{lang}, {name}: {sum(map(len, stages))} rows, AUC {roc_auc_score(truth, logits):.3f}, "
            f"against the first {low:+.3f} to {high:+.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
