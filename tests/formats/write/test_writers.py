"""What each output format keeps, and the two entry points for writing."""

import json
import os
import random
import re
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import biasfix
from biasfix import OutputError, UsageError
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.formats.write.added import AddedFields
from biasfix.formats.write.escapes import not_a_formula, without_formula_guard
from biasfix.formats.write.outputs import write_dicts, write_rows
from support.command import rows, run
from support.formats import CELLS, NAMES, TEXTS, book, copy, delimited, texts
from support.samples import save, table_of
from support.tiny_pack import TINY, TINY_PACK

NOTES = AddedFields({"note": {"size": int, "word": str}}, prefix="my_")


def write_notes(path, output):
    inputs = Inputs([path])
    with write_rows(inputs, output, NOTES, None) as writer:
        for row in inputs.rows():
            writer.write(row, {"note": {"size": len(row.text)}})
    return table_of(output)


def test_added_fields_are_nested_in_json_and_flat_in_a_table(tmp_path):
    path = save(tmp_path / "in.jsonl", [{"text": "Hi."}])
    assert write_notes(path, tmp_path / "a.json") == [{"text": "Hi.", "my_note": {"size": 3}}]
    assert write_notes(path, tmp_path / "a.parquet") == [{"text": "Hi.", "my_note_size": 3, "my_note_word": None}]
    with pytest.raises(UsageError, match="plain text"):
        write_notes(path, tmp_path / "a.txt")


@pytest.mark.parametrize(("field", "name"), [("my_note", "a.jsonl"), ("my_note_size", "a.csv")])
def test_an_added_field_never_replaces_the_users(tmp_path, field, name):
    with pytest.raises(OutputError, match=f"line 1: it already has a field '{field}'"):
        write_notes(save(tmp_path / "in.jsonl", [{"text": "Hi.", field: 1}]), tmp_path / name)


def test_plain_dicts(tmp_path):
    dicts = [{"a": "=1", "ok": True}, {"a": None, "n": -0.5}]
    for name in ("a.jsonl", "a.json", "a.csv", "a.xlsx"):
        write_dicts(tmp_path / name, dicts)
    assert table_of(tmp_path / "a.jsonl") == table_of(tmp_path / "a.json") == dicts
    assert (tmp_path / "a.csv").read_bytes() == b"a,ok,n\r\n'=1,True,\r\n,,-0.5\r\n"
    assert table_of(tmp_path / "a.xlsx") == [{"a": "=1", "ok": True, "n": None}, {"a": None, "ok": None, "n": -0.5}]


@pytest.mark.parametrize("name", NAMES)
def test_every_format_is_written_and_read_with_the_same_verdicts(tmp_path, name):
    (tmp_path / "in.csv").write_text(delimited(CELLS), encoding="utf-8")
    done = run("detect", *TINY, tmp_path / "in.csv", "-o", tmp_path / name)
    assert done.stderr == "biasfix: 4 rows: 2 biased, 2 clean\n"
    assert [[row["id"], row["text"]] for row in table_of(tmp_path / name)] == CELLS[1:]
    again = rows(run("detect", *TINY, tmp_path / name))
    assert [list(row) for row in again] == [["id", "text", "bias"]] * 4
    assert [row["bias"] for row in again] == [
        record.to_dict()["bias"] for record in biasfix.load(TINY_PACK).detect(TEXTS)
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", name}


def test_a_table_keeps_its_encoding_separator_and_line_ends(tmp_path):
    (tmp_path / "a.csv").write_bytes(delimited(CELLS, delimiter=";").encode("gb18030"))
    lines = copy(tmp_path / "a.csv", tmp_path / "b.csv").read_bytes().split(b"\r\n")
    originals = (tmp_path / "a.csv").read_bytes().split(b"\r\n")
    assert [line[: len(start)] for line, start in zip(lines, originals, strict=True)] == originals


def test_a_workbooks_other_cells_keep_their_types(tmp_path):
    cells = {"id": "007", "n": 0.1 + 0.7, "when": datetime(2024, 5, 1, 9, 30), "ok": True, "none": None, "text": "Hi."}
    written = table_of(copy(book(tmp_path / "a.xlsx", Posts=[list(cells), list(cells.values())]), tmp_path / "b.xlsx"))
    assert {name: written[0][name] for name in cells} == table_of(tmp_path / "a.xlsx")[0]


def test_parquets_other_columns_keep_their_types(tmp_path):
    table = pa.table(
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
    pq.write_table(table, tmp_path / "a.parquet")
    written = pq.read_table(copy(tmp_path / "a.parquet", tmp_path / "b.parquet"))
    assert written.select(table.column_names).equals(pq.read_table(tmp_path / "a.parquet"))
    for name in NAMES[:5]:
        assert len(table_of(copy(tmp_path / "a.parquet", tmp_path / name))) == 2


def test_a_column_whose_type_changes_late_still_reaches_parquet(tmp_path):
    records = [{"text": "a", "n": 1, "x": None}] * 5000 + [{"text": "a", "n": "many", "x": 2.5, "new": [1]}]
    written = table_of(copy(save(tmp_path / "a.jsonl", records), tmp_path / "b.parquet"))
    assert [(row["n"], row["x"], row["new"]) for row in written[-2:]] == [("1", None, None), ("many", 2.5, [1])]


def test_no_text_becomes_a_formula_in_a_workbook(tmp_path):
    risky = ["=1+2", '=HYPERLINK("a")', "{=SUM(1)}", "+1+2", "<r><f>1</f></r>", "#N/A"]
    path = copy(save(tmp_path / "a.jsonl", [{"text": text, "=x": text} for text in risky]), tmp_path / "b.xlsx")
    cells = [cell for line in openpyxl.load_workbook(path).active["A:B"] for cell in line]
    assert [cell.value for cell in cells] == ["text", *risky, "=x", *risky]
    assert {cell.data_type for cell in cells} == {"s"}


@pytest.mark.parametrize(("source", "name"), [("a.csv", "b.csv"), ("a.csv", "b.tsv"), ("a.jsonl", "b.csv")])
def test_no_cell_becomes_a_formula_in_a_table_and_numbers_stay(tmp_path, caplog, source, name):
    risky = ["=1+2", "+1+1", "-2+3", "@SUM(1;1)", " =A1", "-A1", "＝1", "-1e3+cmd|'/c calc'!A0"]
    harmless = [
        "-2",
        " -2.5",
        "+1e-05",
        "-1,5",
        "-.5",
        "-4%",
        "-$3",
        "-inf",
        "-",
        "+",
        "a=1",
        "'=1",
        "a;-)",
        "a,-5",
        "a, =b",
    ]
    (tmp_path / "a.csv").write_text(delimited([["text", "=x"], *([cell] * 2 for cell in risky + harmless)]), "utf-8")
    save(tmp_path / "a.jsonl", [{"text": cell, "=x": cell} for cell in risky + harmless])
    written = table_of(copy(tmp_path / source, tmp_path / name))
    expected = [f"'{cell}" for cell in risky] + harmless
    assert [row["text"] for row in written] == [row["'=x"] for row in written] == expected
    assert caplog.text.count("get a leading '") == 1


@given(
    st.lists(st.sampled_from(["a", ";", ",", "\t", "\n", " ", "=A1", "+SUM(1)", "-1+cmd|x"]), max_size=6).map("".join)
)
@example("\t=A1")
@example("a;= A1\r=A1")
def test_no_formula_appears_where_a_spreadsheet_splits_at_another_separator(cell):
    guarded = not_a_formula(cell)
    assert not re.search(r"(?:^|[;,\t])(?:= ?A1|\+SUM|-1\+cmd)|[\r\n](?:=A1|\+SUM)", guarded)
    assert without_formula_guard(guarded) == cell


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.xlsx"])
def test_a_csv_file_from_another_format_opens_in_excel_and_a_pipe_gets_no_mark(tmp_path, name):
    path = copy(save(tmp_path / "in.jsonl", [{"text": "她"}]), tmp_path / name)
    content = copy(path, tmp_path / "b.csv").read_bytes()
    assert content.startswith("\ufefftext,".encode()) and content.count(b"\r\n") == 2
    write_dicts(tmp_path / "c.csv", [{"text": "她"}])
    assert (tmp_path / "c.csv").read_bytes() == "\ufefftext\r\n她\r\n".encode()
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as pipe:
        copy(tmp_path / "in.jsonl", Path(f"/dev/fd/{writer}"), "csv")
        os.close(writer)
        assert pipe.read().startswith(b"text,")


def test_what_a_sheet_hides_stays_hidden_and_what_it_loses_is_named(tmp_path):
    lines = [["Title"], [], ["text", "secret", "sum"], ["He ran.", "a", "=1+1", "note"], ["She ran.", "b"]]
    workbook = openpyxl.load_workbook(book(tmp_path / "a.xlsx", Posts=lines, Other=[]))
    sheet = workbook.active
    sheet.row_dimensions[5].hidden = sheet.column_dimensions["B"].hidden = True
    sheet.column_dimensions.group("D", "XFD", hidden=True)
    sheet.column_dimensions["A"].width = 55
    workbook.save(tmp_path / "a.xlsx")
    notes = run("swap", tmp_path / "a.xlsx", "-o", tmp_path / "b.xlsx").stderr
    assert "stay hidden" in notes and "leaves out its formulas (their results are kept); other sheets\n" in notes
    sheet = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    assert [sheet.cell(number, 1).value for number, row in sheet.row_dimensions.items() if row.hidden] == ["She ran."]
    hidden = [columns for columns in sheet.column_dimensions.values() if columns.hidden]
    assert [sheet.cell(2, n).value for columns in hidden for n in range(columns.min, columns.max + 1)] == ["a", "note"]
    assert sheet.column_dimensions["A"].width == pytest.approx(55, abs=0.2)
    assert "are visible in every output but xlsx" in run("swap", tmp_path / "a.xlsx", "-o", tmp_path / "b.csv").stderr


def test_rebalance_keeps_a_sheets_hidden_columns_and_the_notes_beside_it(tmp_path):
    lines = [
        ["x", "secret", "g", "y"],
        [1, 2, "a", 0, "first"],
        [1, 2, "a", 1],
        [1, 2, "b", 0, "third"],
        [1, 2, "b", 1],
    ]
    workbook = openpyxl.load_workbook(book(tmp_path / "a.xlsx", Posts=lines))
    workbook.active.column_dimensions["B"].hidden = True
    workbook.save(tmp_path / "a.xlsx")
    biasfix.rebalance(
        tmp_path / "a.xlsx", group="g", label="y", strategy="drop-named", drop="x", output=tmp_path / "b.xlsx"
    )
    sheet = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    assert [[cell for cell in line if cell is not None] for line in sheet.values] == [line[1:] for line in lines]
    assert [name for name, column in sheet.column_dimensions.items() if column.hidden] == ["A"]


def test_a_hidden_sheet_is_not_shown_in_silence(tmp_path, caplog):
    workbook = openpyxl.load_workbook(book(tmp_path / "a.xlsx", Cover=[], Posts=[["text"], ["a"]]))
    workbook["Posts"].sheet_state = "hidden"
    workbook.save(tmp_path / "a.xlsx")
    copy(tmp_path / "a.xlsx", tmp_path / "b.xlsx")
    assert "sheet 'Posts' is hidden" in caplog.text


def test_every_hidden_row_of_a_long_sheet_stays_hidden(tmp_path):
    numbers = sorted(random.Random(0).sample(range(2, 2002), 1000))
    workbook = openpyxl.load_workbook(book(tmp_path / "a.xlsx", Posts=[["text"], *[[1]] * 2000]))
    for number in numbers:
        workbook.active.row_dimensions[number].hidden = True
    workbook.save(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(copy(tmp_path / "a.xlsx", tmp_path / "b.xlsx")).active
    assert [number for number, row in sheet.row_dimensions.items() if row.hidden] == numbers


@pytest.mark.parametrize("codec", ["NONE", "ZSTD", "GZIP", "LZ4"])
def test_parquet_keeps_its_compression_ids_and_required_columns(tmp_path, codec):
    schema = pa.schema([("text", pa.string()), pa.field("n", pa.int8(), False, {"PARQUET:field_id": "7"})])
    pq.write_table(pa.table({"text": ["a"], "n": [1]}, schema), tmp_path / "a.parquet", compression=codec)
    old, new = map(pq.ParquetFile, (tmp_path / "a.parquet", copy(tmp_path / "a.parquet", tmp_path / "b.parquet")))
    assert new.schema_arrow.field("n").equals(schema.field("n"), check_metadata=True)
    assert new.metadata.row_group(0).column(0).compression == old.metadata.row_group(0).column(0).compression
    run("swap", tmp_path / "a.parquet", save(tmp_path / "c.jsonl", [{"text": "b"}]), "-o", tmp_path / "d.parquet")
    assert [row["n"] for row in table_of(tmp_path / "d.parquet")] == [1, None]


@pytest.mark.parametrize("depth", [30, 31, 64, 95])
@pytest.mark.parametrize(("start", "end"), [("[", "]"), ('{"a": ', "}")])
def test_a_value_too_deep_for_parquet_is_kept_as_json(tmp_path, depth, start, end):
    value = f"{start * depth}1{end * depth}"
    (tmp_path / "a.jsonl").write_text(f'{{"text": "a", "x": {value}}}\n')
    [row] = table_of(copy(tmp_path / "a.jsonl", tmp_path / "b.parquet"))
    assert row["x"] == (value if depth > 30 else json.loads(value))


@pytest.mark.parametrize("text", ["a" * 32_768, "👍" * 16_384], ids=["letters", "emoji"])
def test_what_a_sheet_cannot_hold_is_refused_rather_than_cut(tmp_path, text):
    with pytest.raises(OutputError, match="line 1: a sheet's cell holds"):
        copy(save(tmp_path / "a.jsonl", [{"text": text}]), tmp_path / "b.xlsx")
    assert not (tmp_path / "b.xlsx").exists()
    path = copy(save(tmp_path / "a.jsonl", [{"text": text[1:]}]), tmp_path / "b.xlsx")
    assert table_of(path)[0]["text"] == text[1:]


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
        written = [{key: row.fields[key] or "" for key in records[0]} for row in read(path, Source(name))]
        assert written == [{key: plain(value) for key, value in record.items()} for record in records]


def test_a_workbooks_links_are_kept_or_their_loss_is_noted(tmp_path, caplog):
    workbook = openpyxl.load_workbook(book(tmp_path / "a.xlsx", Posts=[["post", "text"], [7, "a"], [None, "b"]]))
    workbook.active["A2"].hyperlink, workbook.active["A3"] = (
        "https://example.com/7",
        '=HYPERLINK("https://example.com/8", 8)',
    )
    workbook.save(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(copy(tmp_path / "a.xlsx", tmp_path / "b.xlsx")).active
    assert [sheet[cell].hyperlink.target[-1] for cell in ("A2", "A3")] == ["7", "8"] and sheet["A2"].value == 7
    assert "hyperlinks" in run("detect", *TINY, tmp_path / "a.xlsx").stderr


def test_no_column_of_the_users_is_taken_for_surplus_cells(tmp_path):
    (tmp_path / "a.csv").write_text("surplus_cells,text\nabc,Hi\n")
    assert table_of(copy(tmp_path / "a.csv", tmp_path / "b.csv"))[0]["surplus_cells"] == "abc"


def test_json_output_holds_no_nan(tmp_path):
    pq.write_table(pa.table({"text": ["a"], "n": [[float("nan"), float("-inf")]]}), tmp_path / "a.parquet")
    assert table_of(copy(tmp_path / "a.parquet", tmp_path / "b.jsonl"))[0]["n"] == [None, None]


@pytest.mark.parametrize("name", NAMES)
def test_a_nested_field_is_found_again_in_any_output(tmp_path, name):
    path = save(tmp_path / "in.jsonl", [{"post": {"turns": ["Hi."]}, "text": "a"}])
    assert texts(copy(path, tmp_path / name), field="post.turns[0]") == ["Hi."]
