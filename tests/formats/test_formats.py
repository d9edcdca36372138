"""Reading workbooks, compressed and damaged files, and the many ways in which people save a table."""

import gzip
import itertools
import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from biasfix import BiasfixError
from biasfix.formats.read.opening import zstd
from support.command import COMMAND, refused, rows, run
from support.formats import CELLS, TEXTS, book, copy, delimited, texts
from support.samples import BIASED, CLEAN, jsonl, save
from support.tiny_pack import TINY

SAMPLES = {
    "utf-8": TEXTS,
    "utf-8-sig": TEXTS,
    "utf-16": TEXTS,
    "utf-16-le": TEXTS,
    "utf-16-be": TEXTS,
    "gb18030": TEXTS,
    "big5": ["女人就該在家帶孩子。", "王醫生說她下午有手術。"],
    "cp1252": ["She’s at the café, “as ever”.", CLEAN["en"]],
}


@pytest.mark.parametrize("encoding", SAMPLES)
def test_every_way_to_save_a_csv_file_gives_the_same_rows(tmp_path, encoding):
    ways = itertools.product(",;\t|", ("\n", "\r\n", "\r"), ([], [["Posts"], [], ["Saved today", ""]]), (0, 1), (0, 1))
    for number, (separator, ending, title, blank, packed) in enumerate(ways):
        body = [line for text in SAMPLES[encoding] for line in [["7", text], *[[], ["", ""]] * blank]]
        content = delimited([*title, ["ID", "Text"], *body], delimiter=separator, lineterminator=ending).encode(
            encoding
        )
        content = content.removesuffix(ending.encode()) if number % 3 and "16" not in encoding else content
        path = tmp_path / f"{number}.CSV{'.gz' * packed}"
        path.write_bytes(gzip.compress(content) if packed else content)
        assert texts(path) == SAMPLES[encoding], content


@pytest.mark.parametrize("encoding", ["gb18030", "cp1252"])
def test_an_encoding_that_first_matters_late_in_the_file(tmp_path, encoding):
    lines = ["Plain words."] * 20_000 + SAMPLES[encoding]
    (tmp_path / "a.txt").write_bytes("\n".join(lines).encode(encoding))
    assert texts(tmp_path / "a.txt") == lines


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    path = book(
        tmp_path / "a.xlsx", Notes=[["Read me"]], Posts=[["Posts"], [], ["ID", "TEXT"], [], *CELLS[1:], [9, 666]]
    )
    assert texts(path) == [*TEXTS, "666"]
    path = book(tmp_path / "b.xlsx", May=CELLS[:2], June=CELLS)
    assert "May, June" in refused("detect", *TINY, path) and "--sheet" in refused(
        "detect", *TINY, path, "--sheet", "July"
    )
    assert len(rows(run("detect", *TINY, path, "--sheet", "june"))) == 4


def test_a_nested_field():
    content = jsonl([{"post": {"turns": [{"Body": BIASED["en"]}]}}])
    (row,) = rows(run("detect", *TINY, "--field", "post.turns[0].body", stdin=content))
    assert row["bias"]["biased"] and row["post"] == json.loads(content)["post"]
    assert "'post.turns'" in refused("detect", *TINY, stdin=content)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv.zst", "a.xlsx", "a.parquet"])
def test_a_file_cut_short_is_named(tmp_path, name):
    path = copy(save(tmp_path / "in.jsonl", [{"text": str(number)} for number in range(50)]), tmp_path / name)
    path.write_bytes(path.read_bytes()[:-20])
    assert name in refused("detect", *TINY, path)


def bomb(path):
    """A row of 3 GB, or as large as its format allows."""
    block, kind = b"a" * 2**24, path.name.split(".", 1)[1]
    if kind == "parquet":
        pq.write_table(pa.table({"text": pa.array([block * 40], pa.large_string())}), path, compression="zstd")
    elif kind.endswith("xlsx"):
        small = book(path.with_name("small.xlsx"), Posts=[["text"], ["MARK"]])
        with zipfile.ZipFile(small) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
            for name in source.namelist():
                head, mark, tail = source.read(name).partition(b"MARK")
                with out.open(name, "w") as part:
                    for piece in [head, *[block] * (20 if mark else 0), tail]:
                        part.write(piece)
    else:
        head = {"txt": b"", "jsonl": b'{"text": "', "json": b'["', "csv": b"text\n"}[kind.split(".")[0]]
        pack = gzip.compress if kind.endswith("gz") else zstd.compress
        path.write_bytes(pack(head + block) + pack(block) * 180)
    return path


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with ulimit")
@pytest.mark.parametrize("kind", ["txt.gz", "jsonl.zst", "json.gz", "csv.zst", "xlsx", "parquet"])
def test_a_file_that_expands_into_one_huge_row_is_refused_under_a_memory_cap(tmp_path, kind):
    capped = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", *COMMAND, "detect", bomb(tmp_path / f"a.{kind}")]
    done = subprocess.run(capped, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "longer than the limit" in done.stderr


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "cells",
    [[["who", "type", "body"], ["ann", "image", ""], ["bo", "text", "hi"]], [["type", "body"], ["text", "Hi."]]],
)
def test_a_value_is_not_taken_for_the_heading(tmp_path, name, cells):
    path = tmp_path / name
    book(path, Posts=cells) if name == "a.xlsx" else path.write_text(delimited(cells))
    with pytest.raises(BiasfixError, match=r"no field 'text'.*'body'"):
        texts(path)
    assert texts(path, field="body")[-1] == cells[-1][-1]


@pytest.mark.parametrize(("separator", "field"), [("\t", None), ("\t", "text"), (",", "text"), (";", "Text")])
def test_a_table_saved_as_text(tmp_path, separator, field):
    (tmp_path / "a.txt").write_text(delimited(CELLS, delimiter=separator), "utf-16", newline="")
    assert texts(tmp_path / "a.txt", field=field) == TEXTS
