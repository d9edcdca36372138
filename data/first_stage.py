"""EDOS's training posts that have no sentence graded by this project, with EDOS's own labels.

    python data/first_stage.py PUBLIC_FOLDER > first.jsonl

They are for trying public labels as a stage before the graded rows. No shipped pack uses them, since they did not help.
"""

import argparse
import json
import random
from pathlib import Path

from assemble import LABELLED, forms, json_lines, key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("public", type=Path)
    graded = {row["key"] for row in json_lines(LABELLED / "en-graded.jsonl")}
    rows = json_lines(parser.parse_args().public / "edos/train.jsonl")
    rows = [row for row in rows if not graded & set(map(key, forms(row["text"])))]
    sexist, others = ([row for row in rows if bool(row["sexist"]) is side] for side in (True, False))
    for row in sexist + random.Random(0).sample(others, min(len(others), len(sexist))):
        print(json.dumps({"text": row["text"], "lang": "en", "biased": bool(row["sexist"])}))


if __name__ == "__main__":
    main()
