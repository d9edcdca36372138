"""Tables for the tests of rebalance and fairness."""

import csv
import json
import random
from collections import Counter

import numpy as np

from support.command import run

CELLS = (("Female", "Absent"), ("Female", "Present"), ("Male", "Absent"), ("Male", "Present"))
ROLES = ("--group", "gender", "--label", "r")


def write(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as out:
        writer = csv.DictWriter(out, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_with_counts(counts):
    cells = [cell for cell, count in zip(CELLS, counts, strict=True) for _ in range(count)]
    random.Random(0).shuffle(cells)
    return [{"id": str(number), "gender": gender, "r": label} for number, (gender, label) in enumerate(cells)]


def counts_in(rows):
    counts = Counter((row["gender"], row["r"]) for row in rows)
    return [counts[cell] for cell in CELLS]


def leaky(speakers=60, rows_each=40, seed=0):
    """The class is far more common among men, and pitch predicts the gender but nothing else."""
    rng = np.random.default_rng(seed)
    rows = []
    for speaker in range(speakers):
        female = speaker % 5 < 2
        voice = (200 if female else 120) + rng.normal(0, 10)
        for _ in range(rows_each):
            present = rng.random() < (0.2 if female else 0.65)
            measures = {"F0min": voice + rng.normal(0, 8), "F3": 1.3 * present + rng.normal()}
            measures |= {f"noise{number}": rng.normal() for number in range(8)}
            who = {"speaker": f"s{speaker}", "gender": "Female" if female else "Male"}
            rows.append(who | {"r": "Present" if present else "Absent"} | {k: f"{v:.4f}" for k, v in measures.items()})
    return rows


def json_report(command, table, *arguments, roles=ROLES, **options):
    return json.loads(run(command, table, *roles, "--json", *arguments, **options).stdout)
