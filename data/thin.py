"""Take the share of the training rows that teaches most for its cost: short rows before long, real before written.

    python data/thin.py rows/train.jsonl > thin.jsonl

A row is kept with a chance of BYTES over its length. Each --share has other rows than the last.
"""

import argparse
import json
import sys
import zlib
from pathlib import Path

_REAL, _WRITTEN = 38, 12  # BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--share", type=int, default=1)
    arguments = parser.parse_args()
    for line in arguments.rows.read_bytes().splitlines(keepends=True):
        row = json.loads(line)
        text = row["text"].encode()
        if zlib.crc32(text) % len(text) // (_REAL if "source" in row else _WRITTEN) + 1 == arguments.share:
            sys.stdout.buffer.write(line)


if __name__ == "__main__":
    main()
