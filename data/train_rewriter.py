"""Train the `default` pack's rewriter and critics, into OUT_FOLDER/critics-2.

    python data/train_rewriter.py START_PACK ROWS_FOLDER OUT_FOLDER

ROWS_FOLDER is what data/assemble_rewrites.py completed. Each round takes a sample that one core gets through in under
an hour; --scale takes more. After an interruption, the same command resumes.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

from assemble import json_lines, write_rows

import biasfix

Row = dict[str, Any]
PAIRS = (11_000, 3_800, 800)  # in each round
LESSONS = (0, 4_200, 1_200)
LEARNING_RATES = (7e-4, 5e-4, 3e-4)
CRITIC_PAIRS = (2_200, 0, 2_000)
DECLINED_SHARE = (1.0, 0.3, 0.3)  # the experts and the critic know harmless text better than the rewriter can
MAX_BYTES = 190  # longer sentences cost more than they teach


def sample(rows: list[Row], count: int, rng: random.Random) -> list[Row]:
    short = [row for row in rows if len(row["text"].encode()) <= MAX_BYTES]
    return rng.sample(short, min(count, len(short)))


def lessons(judged: list[Row], pairs: list[Row], count: int, rng: random.Random) -> list[Row]:
    """For each sentence whose likeliest draft was refused, a better answer and, for half of them, the refused draft.

    The better answer is the rewriter's own accepted draft, or else the reference.
    """
    references, drafts = {row["text"]: row for row in pairs}, defaultdict(list)
    for row in judged:
        drafts[row["text"]].append(row)
    firsts = [first for first, *_ in drafts.values() if first["rewrite_verdict"] not in ("accepted", "needless")]
    rows: list[Row] = []
    for first in sample(firsts, count, rng):
        accepted = (row for row in drafts[first["text"]] if row["rewrite_verdict"] == "accepted")
        if len(rows) < count and (better := next(accepted, references.get(first["text"]))):
            rows += [better, first][: rng.choice((1, 2))]
    return rows


def rewriter_rows(folder: Path, number: int, scale: float) -> list[Row]:
    rng, pairs = random.Random(number), json_lines(folder / f"pairs-{number}.jsonl")
    taught = lessons(json_lines(folder / f"judged-{number}.jsonl"), pairs, int(LESSONS[number] * scale), rng)
    used = {row["text"] for row in taught}
    fresh = [
        row for row in pairs if row["text"] not in used and (row["rewrite"] or rng.random() < DECLINED_SHARE[number])
    ]
    return taught + sample(fresh, int((PAIRS[number] + LESSONS[number]) * scale) - len(taught), rng)


def critic_rows(folder: Path, number: int) -> list[Row]:
    pairs = [row for row in json_lines(folder / f"pairs-{number}.jsonl") if row["rewrite"]]
    rounds = range(number + 1) if number == len(PAIRS) - 1 else [number]  # the last is a second pass over all
    judged = [row for earlier in rounds for row in json_lines(folder / f"judged-{earlier}.jsonl")]
    return judged + sample(pairs, CRITIC_PAIRS[number], random.Random(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("start", "rows", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    pack, folder, out = arguments.start, arguments.rows, arguments.out
    out.mkdir(parents=True, exist_ok=True)
    options: dict[str, Any] = {"dev": folder / "dev-judged.jsonl", "epochs": 1, "batch_size": 16}
    for number, rate in enumerate(LEARNING_RATES):
        for name, parts, rows in (
            ("rewriter", ["rewriter"], rewriter_rows(folder, number, arguments.scale)),
            ("critics", ["zh-critic", "en-critic"], critic_rows(folder, number)),
        ):
            write_rows(file := out / f"{name}-{number}.jsonl", rows)
            pack = biasfix.train(
                file, file.with_suffix(""), from_=pack, part=parts, learning_rate=rate, **options
            ).folder


if __name__ == "__main__":
    main()
