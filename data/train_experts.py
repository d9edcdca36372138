"""Train the `default` pack's experts from the base models, into OUT_FOLDER/pack.

    python data/train_experts.py PUBLIC_FOLDER ROWS_FOLDER OUT_FOLDER

ROWS_FOLDER is what data/assemble.py made of PUBLIC_FOLDER. The first epoch has the training rows. The second has the
corrections twice, and a share of the training rows. After an interruption, the same command resumes.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from biasfix.core.seeds import seed_from

TRAIN = [sys.executable, Path(__file__).parents[1] / "cli.py", "train", "--epochs", "1", "--batch-size", "32"]
# The percentage of each sort of row that the second epoch repeats. The easier a sort is, the less it teaches again.
REPEATED = {"public": 90, "public, grade 0": 35, "pair or passage": 70, "other written": 20}


def is_repeated(line: bytes) -> bool:
    row = json.loads(line)
    if "source" in row:
        sort = "public" if row["grade"] else "public, grade 0"
    else:
        sort = "pair or passage" if "kind" in row else "other written"
    return seed_from(row["text"]) % 100 < REPEATED[sort]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("public", "rows", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    rows, corrections, dev = (arguments.rows / f"{name}.jsonl" for name in ("train", "corrections", "dev"))
    first, repeated = arguments.out / "first-epoch", arguments.out / "second-epoch.jsonl"
    arguments.out.mkdir(parents=True, exist_ok=True)
    repeated.write_bytes(b"".join(line for line in rows.read_bytes().splitlines(keepends=True) if is_repeated(line)))
    second = [repeated, corrections, corrections, "-o", arguments.out / "pack", "--from", first, "--seed", "1"]
    tune = [f"--tune={arguments.public}/corgi-pm/{split}/biased.json" for split in ("train", "valid")]
    for options in (
        [rows, "-o", first, "--learning-rate", "5e-4", "--part", "zh", "--part", "en"],
        [*second, "--learning-rate", "3e-4", "--part", "en"],
        [*second, "--learning-rate", "3e-4", "--part", "zh", *tune],
    ):
        if code := subprocess.call(list(map(str, [*TRAIN, *options, "--dev", dev]))):
            sys.exit(code)


if __name__ == "__main__":
    main()
