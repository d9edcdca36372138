"""Join this project's labels with the public sentences that they are keyed to.

    python data/assemble.py PUBLIC_FOLDER OUT_FOLDER

writes the splits train, corrections and dev for `biasfix train`, and test and everyday for the benchmarks.
PUBLIC_FOLDER holds a folder for each set, as `biasfix data fetch` makes them.
"""

import argparse
import csv
import hashlib
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from biasfix.text.normalization import normalize
from biasfix.text.sentences import sentences

LABELLED = Path(__file__).parent / "labelled"
_SPLITS = ("train", "corrections", "dev", "test", "everyday")
_DEV_EVERY = 50  # groups
_REPORTED = ("held-out/??.jsonl", "everyday.jsonl", "probes.jsonl")
_COMMONPLACE = 30  # UTF-8 bytes; a sentence this short may occur anywhere by chance
_KEY_LENGTH = 7  # characters; every longer sentence has as many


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


def edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text


def labelled(pattern: str) -> list[dict[str, Any]]:
    return [row for path in sorted(LABELLED.glob(pattern)) for row in json_lines(path)]


def reported_rows() -> list[dict[str, Any]]:
    """The written rows that figures are reported on."""
    return [row for name in _REPORTED for row in labelled(name)]


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    print(f"{path.stem}: {len(rows)} rows")


def _evidence(row: dict[str, Any]) -> dict[str, Any]:
    words = [{"start": start, "end": end} for start, end in row.get("words", [])]
    return {"labels": row["labels"], "target": row.get("target", row.get("about")), "words": words}


def _written(row: dict[str, Any], lang: str, group: str) -> dict[str, Any]:
    fields = {"text": row["text"], "lang": lang, "biased": row["grade"] >= 2, "grade": row["grade"]} | _evidence(row)
    neighbours = {f"text_{side}": row[side] for side in ("before", "after") if row.get(side)}
    return fields | neighbours | {"rewrite": row.get("rewrite"), "kind": row.get("kind"), "group": group}


def written_rows(lang: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each model-written row, with its split."""
    for row in labelled(f"{lang}-written.jsonl"):
        yield "train", row | {"lang": lang} | _evidence(row)
    for folder in ("contrast", "passages", "corrections"):
        for row in labelled(f"{folder}/{lang}-*.jsonl"):
            group = key(row["text"])
            split = split_of(group)
            yield "corrections" if folder == "corrections" else split, _written(row, lang, group)
            if row["kind"] == "rejected" and row["grade"] == 0 and row["after"] and split == "train":
                rejection = {"before": row["text"], "text": row["after"], "grade": 0, "labels": [], "kind": "rejection"}
                yield "corrections", _written(rejection, lang, group)
            if "harmless" in row:
                harmless = {"text": row["harmless"], "grade": 0, "labels": [], "kind": row["harmless_kind"]}
                yield split, _written(harmless, lang, group)


def split_of(group: str) -> str:
    return "dev" if int(group, 16) % _DEV_EVERY == 0 else "train"


def graded_labels(lang: str) -> list[dict[str, Any]]:
    """The labels of public sentences. Those of a batch in graded/ give a small share to dev."""
    batches = labelled(f"graded/{lang}-*.jsonl")
    shared_out = [row | {"split": split_of(row["key"])} if row["split"] == "train" else row for row in batches]
    return labelled(f"{lang}-graded.jsonl") + shared_out


def _graded(label: dict[str, Any], text: str, lang: str) -> dict[str, Any]:
    grade = sum(label["grades"]) // len(label["grades"])
    rewrite = edited(text, label["edits"]) if "edits" in label else None
    fields = {"text": text, "lang": lang, "biased": grade >= 2, "grade": grade} | _evidence(label)
    return fields | {"rewrite": rewrite, "about": label.get("about"), "source": label["source"]}


def apart_from(held: list[dict[str, Any]], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows that neither equal a held text nor contain one of its longer sentences."""
    texts = {normalize(row["text"]) for row in held}
    by_start = defaultdict(list)
    for piece in texts | {text[start:end] for text in texts for start, end in sentences(text)}:
        if len(piece.encode()) > _COMMONPLACE:
            by_start[piece[:_KEY_LENGTH]].append(piece)

    def overlaps(text: str) -> bool:
        found = ((at, piece) for at in range(len(text)) for piece in by_start.get(text[at : at + _KEY_LENGTH], ()))
        return text in texts or any(text.startswith(piece, at) for at, piece in found)

    return [row for row in rows if not overlaps(normalize(row["text"]))]


def assemble(public: Path) -> tuple[dict[str, list[dict[str, Any]]], Counter[str]]:
    """The rows of each split, and a count of the labels whose sentence was not found."""
    labels = {lang: graded_labels(lang) for lang in ("zh", "en")}
    sets = {label["source"] for rows in labels.values() for label in rows} | {"other-groups"}
    texts = {key(sentence): sentence for name in sets for sentence in public_sentences(public / name)}
    refused = {row["key"] for row in labelled("audited/*.jsonl") if row["verdict"] != "accepted"}
    lacking: Counter[str] = Counter()
    splits: dict[str, list[dict[str, Any]]] = {name: [] for name in _SPLITS}
    for lang in labels:
        for split, row in written_rows(lang):
            splits[split].append(row)
        for label in labels[lang]:
            if label["key"] in texts:
                splits[label["split"]].append(_graded(label, texts[label["key"]], lang))
            else:
                lacking[f"{label['source']} ({label['split']})"] += 1
    reported = splits["test"] + splits["everyday"] + reported_rows()
    splits["dev"] = apart_from(reported, splits["dev"])
    for name in ("train", "corrections"):
        splits[name] = apart_from(reported + splits["dev"], splits[name])
    splits["train"] = [row | {"rewrite": None} if key(row["text"]) in refused else row for row in splits["train"]]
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
        write_rows(arguments.out / f"{split}.jsonl", rows)


if __name__ == "__main__":
    main()
