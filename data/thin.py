"""Sample the training rows, preferring short rows to long ones, and real sentences to written ones.

    python data/thin.py rows/train.jsonl > thin.jsonl

A row's chance of being kept is a byte budget divided by its length. No row is in two samples of different --share.
"""

import argparse
import json
import sys
import zlib
from pathlib import Path

_REAL_BUDGET = 38  # bytes
_WRITTEN_BUDGET = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--share", type=int, default=1)
    arguments = parser.parse_args()
    for line in arguments.rows.read_bytes().splitlines(keepends=True):
        row = json.loads(line)
        text = row["text"].encode()
        budget = _REAL_BUDGET if "source" in row else _WRITTEN_BUDGET
        if zlib.crc32(text) % len(text) // budget + 1 == arguments.share:
            sys.stdout.buffer.write(line)


if __name__ == "__main__":
    main()
