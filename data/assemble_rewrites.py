"""Make the rows for the rewriter and the critics from those that data/assemble.py wrote.

    python data/assemble_rewrites.py ROWS_FOLDER

adds pairs-N.jsonl and judged-N.jsonl for each round N, and dev-judged.jsonl, to that folder. Each round of the
rewriter's training adds one file of pairs, so that drafts can be drawn for sentences that it has not yet seen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assemble import apart_from, edited, json_lines, key, labelled, reported_rows, split_of, write_rows

Row = dict[str, Any]
_ROUNDS = (0, 0, 1, 2)  # by the sentence's hash
_HARMLESS_EVERY = 3  # of the harmless sentences that resemble bias, one in so many teaches the rewriter to decline


def round_of(text: str) -> int:
    return _ROUNDS[int(key(text)[:4], 16) % len(_ROUNDS)]


def resembles_bias(row: Row) -> bool:
    return not row["biased"] and bool(row.get("grade") or row.get("kind") or row.get("about") not in (None, "none"))


def _fields(row: Row, rewrite: str | None, verdict: str | None = None) -> Row:
    fields = {name: row[name] for name in ("text", "lang", "labels")}
    return fields | {"biased": verdict != "needless", "rewrite": rewrite, "rewrite_verdict": verdict}


def _written(lang: str) -> Iterator[Row]:
    for row in labelled(f"pairs/{lang}-written.jsonl"):
        yield row | {"lang": lang, "kind": "pair"}


def _pairs(rows: list[Row]) -> Iterator[Row]:
    later = {row["key"]: row["edits"] for row in labelled("pairs/*-edits.jsonl")}
    for row in rows:
        text = row["text"]
        if edits := later.get(key(text)):
            yield _fields(row, edited(text, edits))
        elif row.get("rewrite"):
            yield _fields(row, row["rewrite"])
        elif row["biased"] and (key(text) in later or row.get("kind") in ("threat", "pair")):
            yield _fields(row, None, "impossible")
        elif resembles_bias(row) and (row.get("kind") == "pair" or int(key(text)[4:8], 16) % _HARMLESS_EVERY == 0):
            yield _fields(row, None, "needless")


def _judged(rows: list[Row]) -> Iterator[Row]:
    by_key = {key(row["text"]): row for row in rows}
    for draft in labelled("drafts/*.jsonl"):
        if row := by_key.get(draft["key"]):
            fields = _fields(row, edited(row["text"], draft["edits"]), draft["verdict"])
            yield fields | {"round": draft["round"], "surprise": draft.get("surprise")}


def sentences(folder: Path) -> tuple[list[Row], list[Row]]:
    """The training rows and the development rows that were labelled with no neighbours in view."""
    train, dev = (
        [row for name in names for row in json_lines(folder / f"{name}.jsonl")]
        for names in (("train", "corrections"), ("dev",))
    )
    held = reported_rows() + dev + json_lines(folder / "test.jsonl") + json_lines(folder / "everyday.jsonl")
    written = apart_from(held, [row for lang in ("zh", "en") for row in _written(lang)])
    dev += [row for row in written if split_of(key(row["text"])) == "dev"]
    train = apart_from(dev, train + written)
    train, dev = ([row for row in rows if not row.keys() & {"text_before", "text_after"}] for rows in (train, dev))
    return train, dev


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    train, dev = sentences(folder)
    pairs = list(_pairs(train))
    for number in sorted(set(_ROUNDS)):
        write_rows(folder / f"pairs-{number}.jsonl", [row for row in pairs if round_of(row["text"]) == number])
    judged = list(_judged(train))
    for number in sorted({row["round"] for row in judged}):
        write_rows(folder / f"judged-{number}.jsonl", [row for row in judged if row["round"] == number])
    write_rows(folder / "dev-judged.jsonl", list(_judged(dev)))


if __name__ == "__main__":
    main()
