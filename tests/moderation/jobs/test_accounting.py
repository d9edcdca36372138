"""Every row is written or counted as dropped, and the exit code agrees, for any command, format and options."""

import gzip
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.command import run
from support.formats import NAMES, book, delimited
from support.samples import BIASED, CLEAN, table_of
from support.tiny_pack import TINY, UNFIXABLE

TEXTS = {
    "clean": list(CLEAN.values()),
    "empty": ["666", "👍"],
    "biased": list(BIASED.values()),
    "unfixable": list(UNFIXABLE.values()),
    "unjudged": ["Это русский текст.", "????????"],
}
JSON_FAULTS = {
    "lacking": '{"id": "%s", "other": "Hello."}',
    "not text": '{"id": "%s", "text": ["Hello."], "title": "Hello."}',
    "key twice": '{"id": "%s", "text": "Hello.", "text": "Bye.", "title": "Hello."}',
}


def make_input(path, rng, kinds, ids, fields):
    """A row's kind is that of one of its fields. The other field is no worse."""
    records = []
    for kind, row_id in zip(kinds, ids, strict=True):
        texts = dict.fromkeys(("text", "title"), "666") | {rng.choice(fields): rng.choice(TEXTS.get(kind, [""]))}
        records.append({"id": row_id, **texts})
    cells = [["id", "text", "title"], *(list(record.values()) for record in records)]
    lines = [
        JSON_FAULTS[kind] % record["id"] if kind in JSON_FAULTS else json.dumps(record)
        for kind, record in zip(kinds, records, strict=True)
    ]
    form = path.name.split(".")[1]
    if form == "xlsx":
        book(path, Posts=cells)
    elif form == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    else:
        content = {
            "txt": "".join(f"{record['text']}\n" for record in records),
            "jsonl": "\n".join(lines),
            "json": f"[{','.join(lines)}]",
            "csv": delimited(cells),
            "tsv": delimited(cells, delimiter="\t"),
        }[form].encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def number_before(words, message):
    return int(match[1]) if (match := re.search(rf"(\d+) {words}", message)) else 0


@pytest.mark.parametrize("seed", range(80))
def test_rows_in_equal_rows_written_and_dropped(tmp_path, seed):
    rng = random.Random(seed)
    command = rng.choice(["detect", "classify", "rewrite", "swap"])
    form = rng.choice(["txt", "jsonl", "jsonl.gz", "json", "csv", "tsv", "xlsx", "parquet"])
    way = rng.choice(["files", "folder", "pipe"])
    fields = ["text", "title"] if form != "txt" and rng.random() < 0.4 else ["text"]
    flags = [] if command == "swap" else [flag for flag in ("--check", "--only-flagged") if rng.random() < 0.65]
    shards = 2 if command != "swap" and rng.random() < 0.2 else 1
    # Few kinds in each case, so that each of them gets to decide an exit code.
    pool = ["clean", "empty", *rng.sample([*TEXTS, *(JSON_FAULTS if "json" in form else [])], rng.randint(0, 2))]

    (folder := tmp_path / "in").mkdir()
    kinds, paths = [], []
    for index in range(1 if way == "pipe" else rng.randint(1, 3)):
        new = ["clean", *rng.choices(pool, k=rng.randint(0, 6))]
        paths.append(folder / f"{index}.{form}")
        make_input(paths[-1], rng, new, [f"r{len(kinds) + offset}" for offset in range(len(new))], fields)
        kinds += new
    (folder / "photo.png").write_bytes(b"\x89PNG")
    if has_unread := way == "folder" and rng.random() < 0.3:
        (folder / "talk.odt").write_bytes(b"PK")

    pipe = ["--input-format", form.replace("txt", "text").removesuffix(".gz")]
    arguments = {"files": paths, "folder": [folder], "pipe": pipe}[way] + flags
    arguments += [word for name in fields if form != "txt" for word in ("--field", name)]
    if command != "swap":
        arguments += [*TINY, "--batch-size", rng.choice([1, 3, 32])]
    # A table that is written from a pipe has only the first row's columns, and has no place for a broken line's id.
    output = tmp_path / rng.choice(["a.jsonl", "a.json", "a.parquet"] if {*kinds} & {*JSON_FAULTS} else NAMES)

    for shard in range(shards):
        mine = list(enumerate(kinds))
        half = len(mine) // 2
        if shards == 2:
            mine = mine[shard::2] if way == "pipe" else [mine[:half], mine[half:]][shard]
        present = {kind for _, kind in mine}
        failing = present - {"clean", "empty"} - ({"biased"} if command == "rewrite" else set())
        status = 3 if present & {"not text", "key twice"} else int("--check" in flags and bool(failing or has_unread))
        part = ["--shard", f"{shard + 1}/2"] if shards == 2 else []
        stdin = paths[0].read_bytes() if way == "pipe" else b""
        done = run(command, *arguments, *part, "-o", output, stdin=stdin, status=status)

        kept = [number for number, kind in mine if "--only-flagged" not in flags or kind not in ("clean", "empty")]
        written = table_of(output) if kept or output.suffix != ".xlsx" else []
        assert len(written) == len(kept)
        if form != "txt":
            assert [row.get("id") or json.loads(row["raw"])["id"] for row in written] == [f"r{n}" for n in kept]
        if command != "swap":
            count = done.stderr.splitlines()[-1]
            assert number_before("rows?", count) == len(mine) == len(written) + number_before("filtered out", count)
            assert number_before("not read", count) == has_unread
