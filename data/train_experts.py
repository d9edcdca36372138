"""Train the `default` pack's experts from the base models.

    python data/train_experts.py ROWS_FOLDER OUT_FOLDER

ROWS_FOLDER is what data/assemble.py writes. After an interruption, the same command resumes.
"""

import argparse
import subprocess
import sys
from pathlib import Path

TRAIN = [sys.executable, Path(__file__).parents[1] / "cli.py", "train", "--epochs", "1", "--batch-size", "32"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rows, corrections, dev = (arguments.rows / f"{name}.jsonl" for name in ("train", "corrections", "dev"))
    first, second = arguments.out / "first-epoch", arguments.out / "pack"
    for epoch in (
        [rows, "-o", first, "--learning-rate", "5e-4"],
        [rows, corrections, corrections, "-o", second, "--from", first, "--learning-rate", "3e-4", "--seed", "1"],
    ):
        if code := subprocess.call(list(map(str, [*TRAIN, *epoch, "--dev", dev, "--part", "zh", "--part", "en"]))):
            sys.exit(code)


if __name__ == "__main__":
    main()
