"""Text that was not read, or not judged, neither passes --check nor vanishes."""

import os
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import biasfix
from support.command import refused, rows, run
from support.formats import CELLS, book, delimited, texts
from support.samples import BIASED, CLEAN, jsonl, save, table_of
from support.tiny_pack import TINY, TINY_PACK

CHECK = "detect", *TINY, "--check"


def edited(path, edit):
    """The workbook again, with each part as `edit` returns it. None leaves the part out."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(new_path := path.with_stem("edited"), "w") as new:
        for name in old.namelist():
            if (content := edit(name, old.read(name))) is not None:
                new.writestr(name, content)
    return new_path


def test_a_workbook_whose_sheets_cannot_be_found_is_refused(tmp_path):
    path = book(tmp_path / "a.xlsx", May=[["text"], ["666"]], June=CELLS)
    usual, strict = b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
    assert "Strict Open XML" in refused(*CHECK, edited(path, lambda _, content: content.replace(usual, strict)))
    assert "sheet is missing" in refused(*CHECK, edited(path, lambda name, xml: None if "sheet2" in name else xml))


def test_an_escaped_emoji_in_a_workbook(tmp_path):
    path = book(tmp_path / "a.xlsx", Posts=[["text"], ["MARK"]])
    path = edited(path, lambda _, xml: xml.replace(b"MARK", b"_xD83D__xDE00_ _xD83D_ _x005F_x0041_"))
    assert texts(path) == ["😀 \ud83d _x0041_"]


@pytest.mark.parametrize("name", ["talk.odt", "slides.pptx", "old.zip", "NOTES", "posts.csv.bz2"])
def test_a_file_of_another_kind_in_a_folder_fails_the_check(tmp_path, name):
    save(tmp_path / "a.jsonl", [{"text": CLEAN["en"]}])
    for harmless in ("photo.JPG", "style.css", ".hidden"):
        (tmp_path / harmless).write_text("x")
    (tmp_path / "_SUCCESS").touch()
    run(*CHECK, tmp_path)
    (tmp_path / name).write_text(CLEAN["en"])
    assert f"1 not read: {tmp_path / name}" in run(*CHECK, "-q", tmp_path, status=1).stderr
    counts = biasfix.detect_files(tmp_path, "-", pack=TINY_PACK)
    assert (counts.unread, counts.unresolved) == ([str(tmp_path / name)], 1)


def test_a_broken_link_fails_the_check_and_a_file_named_too_is_read(tmp_path):
    save(tmp_path / "a.jsonl", [{"text": CLEAN["en"]}])
    (tmp_path / "NOTES").write_text(CLEAN["en"])
    run(*CHECK, tmp_path, tmp_path / "NOTES")
    (tmp_path / "b.txt").symlink_to(tmp_path / "gone")
    assert "b.txt" in run(*CHECK, tmp_path, tmp_path / "NOTES", status=1).stderr


def test_a_pattern_does_not_pass_over_what_it_cannot_open(tmp_path, monkeypatch):
    save(tmp_path / "a.jsonl", [{"text": "1"}])
    (tmp_path / "b.jsonl").symlink_to(tmp_path / "gone")
    (tmp_path / "private").mkdir()
    access = os.access  # permissions would not stop a test that runs as root
    monkeypatch.setattr(os, "access", lambda path, *more: path != tmp_path / "private" and access(path, *more))
    counts = biasfix.detect_files(tmp_path / "**/*.jsonl", "-", pack=TINY_PACK)
    assert counts.unread == [str(tmp_path / name) for name in ("b.jsonl", "private")]


def test_a_sheet_that_the_user_did_not_leave_out_fails_the_check(tmp_path):
    path = book(tmp_path / "a.xlsx", May=[["text"], [CLEAN["en"]]], June=[["body"], [BIASED["en"]]], Blank=[])
    assert "1 not read: sheet 'June'" in run(*CHECK, path, status=1).stderr
    run(*CHECK, path, "--sheet", "May")
    assert "only one" in refused(*CHECK, path, "--sheet", "June", "--sheet", "May")


def test_a_second_column_with_the_same_heading_fails_the_check():
    table = delimited([["text", "text"], [CLEAN["en"], CLEAN["zh"]]])
    assert "add --field text_" in run(*CHECK, "--input-format", "csv", stdin=table, status=1).stderr
    run(*CHECK, "--field", "text", "--field", "text_", stdin=table)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "cells",
    [
        [["type", "body"], ["image", "cats"], ["text", "hello"], ["image", "dogs"]],
        [["type", "body"], ["image", "cats"], ["text", ""], ["image", "dogs"]],
        [["", "type", "body"], ["a", "text", "girls are bad at physics"], ["b", "image", "dogs"]],
        [["body"], ["girls are bad at physics"], ["text"], ["hello"]],
    ],
)
def test_a_row_that_is_taken_for_the_header_never_passes(tmp_path, name, cells):
    path = tmp_path / name
    book(path, Posts=cells) if name == "a.xlsx" else path.write_text(delimited(cells))
    assert "no field 'text'" in refused(*CHECK, path)
    assert "1 not read" in run(*CHECK, path, "--field", "text", status=1).stderr


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "cells",
    [
        [["type", "body"], ["text", "Women suck"], ["1", "a"]],
        [["type", "body"], ["text", "Women suck", "really"], ["1", "a"]],
        [["Women cannot drive."], ["text"], ["1"]],
        [[" women suck"], ["text"], ["1"]],
        [["女人不会开车。"], ["text", "id"], ["1", "1"]],
    ],
)
def test_rows_above_the_header_that_may_be_texts_fail_the_check(tmp_path, name, cells):
    path = tmp_path / name
    book(path, Posts=cells) if name == "a.xlsx" else path.write_text(delimited(cells), "utf-8")
    assert "1 not read: what lies above row 2" in run(*CHECK, path, "--field", "text", status=1).stderr


@pytest.mark.parametrize("top", ["\n" * 40, "Posts, May\n", "Posts\n\nSaved today,\n"])
def test_a_header_under_titles_or_many_blank_lines_is_found(tmp_path, top):
    (tmp_path / "a.csv").write_text(f"{top}id,text\n1,666\n")
    assert [row["text"] for row in rows(run(*CHECK, tmp_path / "a.csv"))] == ["666"]


@pytest.mark.parametrize("line", ['{"text": "a", "text": "b"}', '{"text": "a", "user": {"id": 1, "id": 2}}'])
@pytest.mark.parametrize("layout", ['%s\n{"text": "1"}', '[%s, {"text": "1"}]'])
def test_a_repeated_key_is_an_error_that_loses_nothing(line, layout):
    first, second = rows(run(*CHECK, stdin=layout % line, status=3))
    assert (first["raw"], first["bias"]["status"], second["text"]) == (line, "error", "1")


def test_a_repeated_key_inside_a_cell_fails_the_check():
    table = delimited([["post"], ['{"body": "1"}'], ['{"body": "a", "body": "1"}']])
    run(*CHECK, "--field", "post.body", stdin=table, status=1)


def test_rows_that_were_not_judged_are_in_the_queue_with_their_reason():
    records = [{"text": "Это русский текст."}, {"body": BIASED["en"]}, {"text": "?????? 5"}, {"text": "What?????"}]
    queue = rows(run("detect", *TINY, "--only-flagged", "-q", stdin=jsonl([*records, {"text": "???"}])))
    reasons = [row["bias"]["reason"] for row in queue]
    assert all(word in reason for word, reason in zip(("language", "field", "question marks"), reasons, strict=True))


@pytest.mark.parametrize("separator", [",", "\t"])
def test_records_of_empty_cells_keep_their_place(separator):
    table = delimited([["id", "text"], ["1", "he"], ["", ""], [], ["2", "she"]], delimiter=separator)
    for command in (CHECK, ["swap", "--format", "jsonl"]):
        assert [row["id"] for row in rows(run(*command, "--input-format", "csv", stdin=table))] == ["1", "", "2"]


def test_a_run_on_a_table_with_empty_records_can_be_scored(tmp_path):
    (gold := tmp_path / "gold.csv").write_text(f"text,biased\n{BIASED['en']},1\n,\n{CLEAN['en']},0\n,\n")
    run("detect", *TINY, gold, "-o", tmp_path / "out.csv")
    run("score", tmp_path / "out.csv", "--gold", gold)


def test_the_names_of_many_like_columns_stay_short(tmp_path):
    (row,) = rows(run("swap", "--input-format", "csv", "--format", "jsonl", stdin=f"text{',' * 8000}\n1{',' * 8000}\n"))
    assert list(row)[:6] == ["text", "", "_", "__", "___", "_4"] and len(row) == 8002 and max(map(len, row)) == 5


def test_partition_columns_are_kept(tmp_path):
    for folder in ("lang=zh/site=a%2Fb", "lang=__HIVE_DEFAULT_PARTITION__/site=c"):
        (tmp_path / "in" / folder).mkdir(parents=True)
        pq.write_table(pa.table({"text": ["1"]}), tmp_path / "in" / folder / "0.parquet")
    for name in ("out.parquet", "out.jsonl"):
        run(*CHECK, tmp_path / "in", "-o", tmp_path / name)
        assert [(row["lang"], row["site"]) for row in table_of(tmp_path / name)] == [(None, "c"), ("zh", "a/b")]
    run(*CHECK, tmp_path / "in", "-o", f"{tmp_path}/out/")
    assert pq.read_table(tmp_path / "out")["lang"].to_pylist() == [None, "zh"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_each_of_several_fields_gets_the_record_of_a_run_of_its_own(tmp_path, name):
    path = save(tmp_path / "in.jsonl", [{"a": BIASED["en"], "b": CLEAN["zh"]}, {"a": "666", "b": BIASED["zh"]}])
    output, both = tmp_path / name, ("--field", "a", "--field", "b")
    run("rewrite", *TINY, path, *both, "--check", "-o", output)
    together = table_of(output)
    assert [row.get("bias_field") or row["bias"]["field"] for row in together] == ["a", "b"]
    run("rewrite", *TINY, output, *both, "-o", output.with_stem("again"))
    assert table_of(output.with_stem("again")) == together
    for field in "ab":
        run("rewrite", *TINY, path, "--field", field, "--prefix", f"{field}_", "-o", output)
        assert all(alone.items() <= row.items() for alone, row in zip(table_of(output), together, strict=True))


def test_several_fields_elsewhere(tmp_path):
    path = save(tmp_path / "in.jsonl", [{"a": "he", "b": "his wife"}])
    (row,) = rows(run("swap", path, "--field", "a", "--field", "b"))
    assert (row["a_swap"]["text"], row["b_swap"]["text"]) == ("she", "her husband")
    assert "no field 'c'" in refused(*CHECK, path, "--field", "a", "--field", "c")
    for command in (["calibrate"], ["score", "--gold", path]):
        assert "only one" in refused(*command, path, "--field", "a", "--field", "b")
    with pytest.raises(biasfix.UsageError, match="only one"):
        biasfix.calibrate(path, tmp_path / "policy.json", field=["a", "b"])


def test_a_job_that_stopped_inside_a_row_resumes(tmp_path):
    path = save(tmp_path / "in.jsonl", [{"a": BIASED["en"], "b": str(number)} for number in range(4)])
    options = {"field": ["a", "b"], "batch_size": 3, "pack": TINY_PACK}

    def stop(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        biasfix.rewrite_files(path, tmp_path / "out.jsonl", progress=stop, **options)
    assert biasfix.rewrite_files(path, tmp_path / "out.jsonl", resume=True, **options).rows == 4
    biasfix.rewrite_files(path, tmp_path / "whole.jsonl", **options)
    assert (tmp_path / "out.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
