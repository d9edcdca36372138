"""Join this project's labels with the public sentences that they are keyed to.

    python data/assemble.py PUBLIC_FOLDER OUT_FOLDER

writes train.jsonl, dev.jsonl and test.jsonl for `biasfix train`. PUBLIC_FOLDER holds a folder for each set, as
`biasfix data fetch` makes them.
"""

import argparse
import csv
import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LABELLED = Path(__file__).parent / "labelled"


def key(sentence: str) -> str:
    return hashlib.sha256(sentence.encode()).hexdigest()[:16]


def json_lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _cells(path: Path) -> Iterator[str]:
    """Every string in a file. Labels find their sentence by its hash, so no column needs to be named."""
    rows: Any = []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        match path.suffix:
            case ".json":
                rows = (row.values() for row in json.load(lines))
            case ".jsonl":
                rows = (json.loads(line).values() for line in lines)
            case ".csv":
                rows = csv.reader(lines)
            case ".tsv" | ".txt":
                rows = ([line, *line.split("\t")] for line in lines)
        yield from (cell for row in rows for cell in row if isinstance(cell, str))


def forms(cell: str) -> list[str]:
    """Each way in which a public text may have been graded: whole, tidied, or a sentence at a time."""
    joined = re.sub(r" (?=[,.;:!?)%]|'s\b|n't\b)", "", cell.strip()).replace("( ", "(")  # some come tokenised
    return [cell, cell.strip(), " ".join(cell.split()), joined, *re.split(r"(?<=[.!?])\s+(?=[A-Z])", cell)]


def public_sentences(folder: Path) -> Iterator[str]:
    return (form for path in sorted(folder.rglob("*.*")) for cell in _cells(path) for form in forms(cell))


def _edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text


def assemble(public: Path) -> tuple[dict[str, list[dict[str, Any]]], Counter[str]]:
    """The rows of each split, and a count of the labels whose sentence was not found."""
    sets = {row["source"] for path in LABELLED.glob("*-graded.jsonl") for row in json_lines(path)}
    sentences = {key(sentence): sentence for name in sets for sentence in public_sentences(public / name)}
    lacking: Counter[str] = Counter()
    splits: dict[str, list[dict[str, Any]]] = {"train": [], "dev": [], "test": []}
    for lang in ("zh", "en"):
        splits["train"] += [row | {"lang": lang} for row in json_lines(LABELLED / f"{lang}-written.jsonl")]
        for row in json_lines(LABELLED / f"{lang}-graded.jsonl"):
            if row["key"] not in sentences:
                lacking[f"{row['source']} ({row['split']})"] += 1
                continue
            text, grade = sentences[row["key"]], sum(row["grades"]) // len(row["grades"])
            splits[row["split"]].append(
                {
                    "text": text,
                    "lang": lang,
                    "biased": grade >= 2,
                    "grade": grade,
                    "labels": row["labels"],
                    "rewrite": _edited(text, row["edits"]) if "edits" in row else None,
                    "about": row.get("about"),
                    "source": row["source"],
                }
            )
    return splits, lacking


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("public", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--partial", action="store_true", help="leave out the labels whose sentence is not there")
    arguments = parser.parse_args()
    splits, lacking = assemble(arguments.public)
    if lacking:
        counts = ", ".join(f"{rows} of {name}" for name, rows in sorted(lacking.items()))
        if not arguments.partial:
            sys.exit(f"{arguments.public} lacks sentences: {counts}; fetch those sets, or go on with --partial")
        print(f"left out {counts}", file=sys.stderr)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (arguments.out / f"{split}.jsonl").write_text(content, encoding="utf-8")
        print(f"{split}: {len(rows)} rows")


if __name__ == "__main__":
    main()
