"""Workbooks, Parquet, compression, folders, and the ways in which people save a table."""

import csv
import gzip
import io
import itertools
import json
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasfix import Bias, BiasfixError, Record
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.opening import zstd
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.formats.write.escapes import without_formula_guard
from biasfix.formats.write.outputs import write_rows
from biasfix.moderation.columns import RecordFields
from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, CLEAN, jsonl, save, table_of

TEXTS = [BIASED["zh"], CLEAN["zh"], f"Sorry, but {BIASED['en'].lower()}", CLEAN["en"]]
CELLS = [["id", "text"], *([str(number), text] for number, text in enumerate(TEXTS))]
NAMES = ["a.jsonl", "a.json", "a.csv", "a.tsv", "a.xlsx", "a.parquet", "a.jsonl.gz", "a.csv.zst"]


def delimited(cells, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(cells)
    return out.getvalue()


def book(path, **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, lines in sheets.items():
        sheet = made.create_sheet(name)
        for line in lines:
            sheet.append(line)
    made.save(path)
    return path


def texts(path, **options):
    return [row.text for row in read(path, Source(path.name), **options)]


def copy(given, wanted):
    """Through the reader and the writer, with no model between."""
    inputs = Inputs([given], None, None, None, None)
    fields = RecordFields([])
    with write_rows(inputs, wanted, fields, None) as output:
        for row in inputs.rows():
            output.write(row, fields.values(row, Record(text=row.text, bias=Bias(status="empty"))))
    return wanted


@pytest.mark.parametrize("name", NAMES)
def test_every_format_is_written_and_read_with_the_same_verdicts(tmp_path, pipeline, name):
    (tmp_path / "in.csv").write_text(delimited(CELLS), encoding="utf-8")
    done = run("detect", tmp_path / "in.csv", "-o", tmp_path / name, "--precision", "int8")
    assert done.stderr == "biasfix: 4 rows: 2 biased, 2 clean\n"
    assert [[row["id"], row["text"]] for row in table_of(tmp_path / name)] == CELLS[1:]
    again = rows(run("detect", "--precision", "int8", tmp_path / name))
    assert [list(row) for row in again] == [["id", "text", "bias"]] * 4
    assert [row["bias"] for row in again] == [record.to_dict()["bias"] for record in pipeline.detect(TEXTS)]
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", name}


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
def test_any_mix_of_habits_gives_the_clean_rows(tmp_path, encoding):
    habits = itertools.product(
        ",;\t|", ("\n", "\r\n", "\r"), ([], [["Posts"], [], ["Saved today", ""]]), (0, 1), (0, 1)
    )
    for number, (separator, ending, title, blank, packed) in enumerate(habits):
        body = [line for text in SAMPLES[encoding] for line in [["7", text], *[[], ["", ""]] * blank]]
        content = delimited([*title, ["ID", "Text"], *body], delimiter=separator, lineterminator=ending).encode(
            encoding
        )
        content = content.removesuffix(ending.encode()) if number % 3 and "16" not in encoding else content
        path = tmp_path / f"{number}.CSV{'.gz' * packed}"
        path.write_bytes(gzip.compress(content) if packed else content)
        assert texts(path) == SAMPLES[encoding], content


@pytest.mark.parametrize("encoding", ["gb18030", "cp1252"])
def test_an_encoding_that_shows_only_far_into_the_file(tmp_path, encoding):
    lines = ["Plain words."] * 20_000 + SAMPLES[encoding]
    (tmp_path / "a.txt").write_bytes("\n".join(lines).encode(encoding))
    assert texts(tmp_path / "a.txt") == lines


def test_a_table_keeps_its_encoding_separator_and_line_ends(tmp_path):
    (tmp_path / "a.csv").write_bytes(delimited(CELLS, delimiter=";").encode("gb18030"))
    lines = copy(tmp_path / "a.csv", tmp_path / "b.csv").read_bytes().split(b"\r\n")
    given = (tmp_path / "a.csv").read_bytes().split(b"\r\n")
    assert [line[: len(start)] for line, start in zip(lines, given, strict=True)] == given


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    path = book(
        tmp_path / "a.xlsx", Notes=[["Read me"]], Posts=[["Posts"], [], ["ID", "TEXT"], [], *CELLS[1:], [9, 666]]
    )
    assert texts(path) == [*TEXTS, "666"]
    path = book(tmp_path / "b.xlsx", May=CELLS[:2], June=CELLS)
    assert "May, June" in refused("detect", path) and "--sheet" in refused("detect", path, "--sheet", "July")
    assert len(rows(run("detect", path, "--sheet", "june"))) == 4


def test_a_workbooks_other_cells_keep_their_types(tmp_path):
    own = {"id": "007", "n": 0.1 + 0.7, "when": datetime(2024, 5, 1, 9, 30), "ok": True, "none": None, "text": "Hi."}
    found = table_of(copy(book(tmp_path / "a.xlsx", Posts=[list(own), list(own.values())]), tmp_path / "b.xlsx"))
    assert {name: found[0][name] for name in own} == table_of(tmp_path / "a.xlsx")[0]


def test_parquets_other_columns_keep_their_types(tmp_path):
    given = pa.table(
        {
            "text": pa.array(["a", None], pa.large_string()),
            "small": pa.array([1, None], pa.int8()),
            "when": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Asia/Shanghai")),
            "day": [date(2024, 5, 1), None],
            "price": [Decimal("1.10"), None],
            "tags": [[{"a": 1}], []],
            "kind": pa.array(["x", "x"]).dictionary_encode(),
            "raw": [b"\xff", None],
        }
    )
    pq.write_table(given, tmp_path / "a.parquet")
    found = pq.read_table(copy(tmp_path / "a.parquet", tmp_path / "b.parquet"))
    assert found.select(given.column_names).equals(pq.read_table(tmp_path / "a.parquet"))
    for name in NAMES[:5]:
        assert len(table_of(copy(tmp_path / "a.parquet", tmp_path / name))) == 2


def test_a_column_whose_type_changes_late_still_reaches_parquet(tmp_path):
    records = [{"text": "a", "n": 1, "x": None}] * 5000 + [{"text": "a", "n": "many", "x": 2.5, "new": [1]}]
    found = table_of(copy(save(tmp_path / "a.jsonl", records), tmp_path / "b.parquet"))
    assert [(row["n"], row["x"], row["new"]) for row in found[-2:]] == [("1", None, None), ("many", 2.5, [1])]


def test_no_text_becomes_a_formula_in_a_workbook(tmp_path):
    risky = ["=1+2", '=HYPERLINK("a")', "{=SUM(1)}", "+1+2", "<r><f>1</f></r>", "#N/A"]
    path = copy(save(tmp_path / "a.jsonl", [{"text": text, "=x": text} for text in risky]), tmp_path / "b.xlsx")
    cells = [cell for line in openpyxl.load_workbook(path).active["A:B"] for cell in line]
    assert [cell.value for cell in cells] == ["text", *risky, "=x", *risky]
    assert {cell.data_type for cell in cells} == {"s"}


def test_what_a_sheet_cannot_hold_is_refused_rather_than_cut(tmp_path):
    with pytest.raises(BiasfixError, match="line 1: a sheet's cell holds"):
        copy(save(tmp_path / "a.jsonl", [{"text": "a" * 40_000}]), tmp_path / "b.xlsx")
    assert not (tmp_path / "b.xlsx").exists()


ANY_TEXT = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\"',;\n\r =_x0<>&"), max_size=20)


@settings(max_examples=40)
@given(st.lists(st.tuples(ANY_TEXT, ANY_TEXT), min_size=1, max_size=4))
@pytest.mark.parametrize("name", NAMES)
def test_any_rows_round_trip(tmp_path_factory, name, pairs):
    folder = tmp_path_factory.mktemp("trip")
    records = [{"id": str(number), "text": text, "note": note} for number, (text, note) in enumerate(pairs)]
    once = copy(save(folder / "in.jsonl", records), folder / name)
    twice = copy(once, folder / f"again-{name}")
    plain = without_formula_guard if "sv" in name else str
    for path in (once, twice):
        found = [{key: plain(row.fields[key] or "") for key in records[0]} for row in read(path, Source(name))]
        assert found == [{key: plain(value) for key, value in record.items()} for record in records]


def test_a_nested_field():
    given = jsonl([{"post": {"turns": [{"Body": BIASED["en"]}]}}])
    (found,) = rows(run("detect", "--field", "post.turns[0].body", stdin=given))
    assert found["bias"]["biased"] and found["post"] == json.loads(given)["post"]
    assert "'post.turns'" in refused("detect", stdin=given)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/a.txt").write_text(f"{CLEAN['en']}\n")
    (tmp_path / "in/deep/b.csv.gz").write_bytes(gzip.compress(delimited(CELLS[:3]).encode()))
    (tmp_path / "in/empty.jsonl").touch()
    (tmp_path / "in/~$lock.xlsx").write_text("x")
    (tmp_path / "in/photo.png").write_bytes(b"\x89PNG")
    return tmp_path / "in"


def test_a_folder_or_a_pattern_gives_one_output(folder):
    done = run("detect", folder, "--origin")
    assert [row["text"] for row in rows(done)] == [CLEAN["en"], *TEXTS[:2]]
    assert rows(done)[-1]["origin"] == {"file": str(folder / "deep/b.csv.gz"), "row": 3}
    assert "photo.png" in done.stderr
    assert len(rows(run("detect", folder / "**/*.gz"))) == 2
    assert "pattern" in refused("detect", folder / "*.tsv")
    for name in ("all.csv", "all.xlsx", "all.parquet"):
        run("detect", folder, "-o", folder.parent / name)
        assert [row["id"] or None for row in table_of(folder.parent / name)] == [None, "0", "1"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], ["a.txt.jsonl", "deep/b.csv.gz", "empty.jsonl"]),
        (["--format", "xlsx"], ["a.txt.xlsx", "deep/b.csv.gz.xlsx", "empty.jsonl.xlsx"]),
        (["--format", "parquet"], ["a.txt.parquet", "deep/b.csv.gz.parquet", "empty.jsonl.parquet"]),
    ],
)
def test_a_folder_is_mirrored(folder, options, names):
    out = folder.parent / "out"
    run("detect", folder, "-o", f"{out}/", *options)
    assert sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()) == names
    assert [texts(out / name) for name in names] == [[CLEAN["en"]], TEXTS[:2], []]


def test_a_folder_is_never_written_into_itself(folder):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    for out in (f"{folder}/", f"{folder}/fixed/", folder / "a.txt"):
        assert "input" in run("rewrite", folder, "-o", out, status=2).stderr
    assert "input" in run("detect", folder, "--shard", "1/2", "-o", folder / "part.jsonl", status=2).stderr
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv.zst", "a.xlsx", "a.parquet"])
def test_a_file_cut_short_is_named(tmp_path, name):
    path = copy(save(tmp_path / "in.jsonl", [{"text": str(number)} for number in range(50)]), tmp_path / name)
    path.write_bytes(path.read_bytes()[:-20])
    assert name in refused("detect", path)


def bomb(path):
    """A row of 3 GB, or as large as its format allows."""
    block, kind = b"a" * 2**24, path.name.split(".", 1)[1]
    if kind == "parquet":
        pq.write_table(pa.table({"text": pa.array([block * 40], pa.large_string())}), path, compression="zstd")
    elif kind.endswith("xlsx"):
        small = book(path.with_name("small.xlsx"), Posts=[["text"], ["MARK"]])
        with zipfile.ZipFile(small) as given, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
            for name in given.namelist():
                head, mark, tail = given.read(name).partition(b"MARK")
                with out.open(name, "w") as part:
                    for piece in [head, *[block] * (20 if mark else 0), tail]:
                        part.write(piece)
    else:
        head = {"txt": b"", "jsonl": b'{"text": "', "json": b'["', "csv": b"text\n"}[kind.split(".")[0]]
        pack = gzip.compress if kind.endswith("gz") else zstd.compress
        path.write_bytes(pack(head + block) + pack(block) * 180)
    return path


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


def test_a_workbooks_links_are_kept_or_their_loss_is_noted(tmp_path, caplog):
    made = openpyxl.load_workbook(book(tmp_path / "a.xlsx", Posts=[["post", "text"], [7, "a"], [None, "b"]]))
    made.active["A2"].hyperlink, made.active["A3"] = "https://example.com/7", '=HYPERLINK("https://example.com/8", 8)'
    made.save(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(copy(tmp_path / "a.xlsx", tmp_path / "b.xlsx")).active
    assert [sheet[cell].hyperlink.target[-1] for cell in ("A2", "A3")] == ["7", "8"] and sheet["A2"].value == 7
    assert "hyperlinks" in run("detect", tmp_path / "a.xlsx").stderr


def test_no_column_of_the_users_is_taken_for_surplus_cells(tmp_path):
    (tmp_path / "a.csv").write_text("surplus_cells,text\nabc,Hi\n")
    assert table_of(copy(tmp_path / "a.csv", tmp_path / "b.csv"))[0]["surplus_cells"] == "abc"


def test_json_output_holds_no_nan(tmp_path):
    pq.write_table(pa.table({"text": ["a"], "n": [[float("nan"), float("-inf")]]}), tmp_path / "a.parquet")
    assert table_of(copy(tmp_path / "a.parquet", tmp_path / "b.jsonl"))[0]["n"] == [None, None]


@pytest.mark.parametrize("name", NAMES)
def test_a_nested_field_is_found_again_in_any_output(tmp_path, name):
    given = save(tmp_path / "in.jsonl", [{"post": {"turns": ["Hi."]}, "text": "a"}])
    assert texts(copy(given, tmp_path / name), field="post.turns[0]") == ["Hi."]


def test_linked_folders_are_read_once(folder):
    save(folder.parent / "other/c.jsonl", [{"text": "1"}])
    (folder / "linked").symlink_to(folder.parent / "other")
    (folder / "loop").symlink_to(folder)
    assert [row["text"] for row in rows(run("detect", folder))] == [CLEAN["en"], *TEXTS[:2], "1"]


def test_a_later_file_with_no_text_is_refused_before_any_work(folder):
    (folder / "z.csv").write_text("id,body\n1,a\n")
    done = run("detect", folder, status=2)
    assert "z.csv" in done.stderr and not done.stdout
