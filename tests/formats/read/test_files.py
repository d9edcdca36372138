"""Input as people save it, and output as programs read it."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasfix
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN, jsonl
from support.tiny_pack import TINY, TINY_PACK

TEXTS = ["女生學不好物理", CLEAN["en"]]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]
LINES = "".join(f"{text}\n" for text in TEXTS)


@pytest.fixture(scope="module")
def tiny_pipeline():
    return biasfix.load(TINY_PACK)


def table(records, **options):
    out = io.StringIO()
    writer = csv.DictWriter(out, ["id", "text"], **options)
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", LINES.replace("\n", "\r\n").encode("utf-8-sig"), []),
        ("a.txt", LINES.encode("utf-16"), []),
        ("a.txt", ("\ufeff" + LINES).encode("utf-16-be"), []),
        ("a.txt", LINES.encode("gb18030"), ["--encoding", "gb18030"]),
        ("a.txt", LINES.encode("big5"), ["--encoding", "big5"]),
        ("a.jsonl", (jsonl(RECORDS) + "\n").encode(), []),
        ("a.json", jsonl(RECORDS).encode(), []),
        ("a.json", json.dumps(TEXTS).encode(), []),
        ("a", json.dumps(RECORDS, indent=2).encode(), []),
        ("a", json.dumps([{"ori_sentence": text} for text in TEXTS]).encode(), []),
        ("a.csv", table(RECORDS).encode("utf-8-sig"), []),
        ("a.CSV", table(RECORDS, delimiter=";").replace("text", "Body").encode(), ["--field", "body"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_format_gives_the_same_verdicts(tmp_path, tiny_pipeline, name, content, options):
    (tmp_path / name).write_bytes(content)
    output = rows(run("detect", *TINY, tmp_path / name, *options))
    assert [row["bias"] for row in output] == [record.to_dict()["bias"] for record in tiny_pipeline.detect(TEXTS)]


def test_partial_output_is_kept_by_a_refused_run_and_removed_by_a_finished_one(tmp_path):
    out, partial = tmp_path / "out.jsonl", tmp_path / "out.jsonl.partial"
    partial.write_text("saved\n" * 1000)
    refused("detect", *TINY, "-o", out, "--input-format", "csv", stdin="id,body\n1,Hello.\n")
    assert partial.read_text() == "saved\n" * 1000
    run("detect", *TINY, "-o", out, "--text", CLEAN["en"])
    assert json.loads(out.read_text())["text"] == CLEAN["en"]
    assert not partial.exists()


def test_odd_cells_give_one_row_each():
    output = rows(run("detect", *TINY, "--input-format", "csv", stdin="id,text\n1,\n2,NaN\n3,12345\n4,null\n5\n"))
    assert [row["text"] for row in output] == ["", "NaN", "12345", "null", None]
    assert [row["bias"]["status"] for row in output] == ["empty", "ok", "empty", "ok", "empty"]
    output = rows(
        run("detect", *TINY, stdin='{"id": 1}\n{"text": null}\n{"text": NaN}\n{"text": 12345}\n{"text": "NaN"}\n')
    )
    assert [row["bias"]["status"] for row in output] == ["empty"] * 4 + ["ok"]


def test_the_users_fields_are_untouched():
    prefix = (
        '{"id": 1234567890123456789012345, "price": 1.10, "huge": 1e999, "tags": [{"a": null}], "text": "hi \\ud83d"'
    )
    assert run("detect", *TINY, stdin=prefix + "}\n").stdout.decode().startswith(prefix + ', "bias": {"status": "ok"')


def test_broken_rows_are_kept_named_and_end_in_status_3():
    done = run("detect", *TINY, stdin='{"text": "fine"}\n{"text": "cut\n{"text": ["a"]}\n{"text": "fine"}\n', status=3)
    assert [row["bias"]["status"] for row in rows(done)] == ["ok", "error", "error", "ok"]
    assert rows(done)[1]["raw"] == '{"text": "cut'
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [f"standard input, line {n}" for n in (2, 3)]
    done = run("detect", *TINY, "--input-format", "csv", "--format", "csv", stdin="text\nyes, and no\n", status=3)
    assert done.stdout.endswith(b", and no\n")


@pytest.mark.parametrize(
    ("form", "content", "expected"),
    [
        ("text", "ok\n" + "a" * (2**20 + 1), "line 2: longer than"),
        ("text", "ok\n" + "a" * 2**24, "line 2: longer than"),
        ("json", '["ok", "' + "a" * 2**24, "row 2"),
        ("csv", 'text\nok\n"' + "a\n" * 2**23, "line 3"),
        ("jsonl", '{"text": "ok", "x": ' + "[" * 100 + "]" * 100 + "}", "line 1: JSON nested"),
        ("json", '["ok", ' + "[" * 10**5, "row 2: JSON nested"),
        ("json", '["ok", {"text": "cut', "row 2"),
        ("json", '["ok"', "cut short"),
        ("json", '["ok",\n]', "a comma follows"),
        ("json", '```json\n["ok"]', "starts with '```json'"),
        ("json", '["ok"] ["more"]', "after the array"),
        ("csv", 'text\n"unclosed\nrow\n', "line 2"),
        ("csv", "id,body\n1,hello\n", "--field"),
        ("jsonl", '{"body": "hello"}\n', "--field"),
        ("jsonl", '{"text": "hello", "bias": "left"}\n', "--prefix"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_refused_by_row(form, content, expected):
    assert expected in refused("detect", *TINY, "--input-format", form, stdin=content)


def test_rows_that_would_be_misread_in_silence_end_in_error():
    assert "--input-format jsonl" in run("detect", *TINY, stdin='\n{"text": "666"}\n', status=3).stderr
    merged = 'id\ttext\n1\t"Open\n2\tPlain\n3\tIt is 27"\n'
    assert "line 2: a quote" in run("detect", *TINY, "--input-format", "csv", stdin=merged, status=3).stderr
    assert "1 without" in run("rewrite", *TINY, stdin='{"text": "666"}\n{"body": "666"}\n').stderr


def test_broken_json_lines_reach_a_table(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 0, "te\n{"id": 1, "text": "666"}\n{"id": 2, "te\n')
    run("detect", *TINY, tmp_path / "a.jsonl", "-o", tmp_path / "out.tsv", status=3)
    output = list(csv.DictReader(io.StringIO((tmp_path / "out.tsv").read_text("utf-8-sig")), delimiter="\t"))
    assert [(row["id"], row["bias_status"]) for row in output] == [("", "error"), ("1", "empty"), ("", "error")]
    assert output[2][None] == ['{"id": 2, "te']


@pytest.mark.parametrize(("source", "target"), [("a.tsv", "b.csv"), ("a.csv", "b.tsv")])
def test_a_tables_separator_follows_its_new_name(tmp_path, source, target):
    separators = {"csv": ",", "tsv": "\t"}
    (tmp_path / source).write_text(table(RECORDS, delimiter=separators[source[-3:]]))
    run("detect", *TINY, tmp_path / source, "-o", tmp_path / target)
    assert (tmp_path / target).read_text().startswith(separators[target[-3:]].join(["id", "text", "bias_status"]))


def test_rows_that_take_several_lines_of_plain_text_are_reported():
    done = run("rewrite", *TINY, "--format", "text", stdin=jsonl([{"text": "It rains.\nIt pours."}] * 2))
    assert done.stdout == b"It rains.\nIt pours.\n" * 2
    assert done.stderr.count("line break") == 1


def test_prefix_avoids_a_clash_and_earlier_output_is_replaced():
    once = run("detect", *TINY, "--prefix", "g_", stdin='{"text": "hello", "bias": "left"}\n')
    assert list(rows(once)[0]) == ["text", "bias", "g_bias"]
    assert run("detect", *TINY, "--prefix", "g_", stdin=once.stdout).stdout == once.stdout


def test_the_input_is_never_overwritten(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(jsonl(RECORDS), encoding="utf-8")
    (tmp_path / "link.jsonl").symlink_to(path)
    assert "overwrite" in refused("detect", *TINY, path, "-o", tmp_path / "link.jsonl")
    assert path.read_text(encoding="utf-8") == jsonl(RECORDS)


def test_text_does_not_become_a_formula(tmp_path):
    run("rewrite", *TINY, "--text", "=1+2", "--text", "@SUM(1)", "-o", tmp_path / "out.csv")
    output = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert [(row["text"], row["rewrite_text"]) for row in output] == [("'=1+2",) * 2, ("'@SUM(1)",) * 2]


def test_several_files_make_one_output(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps([BIASED["en"], name]))
    output = json.loads(run("detect", *TINY, "--format", "json", tmp_path / "a.json", tmp_path / "b.json").stdout)
    assert [row["text"] for row in output] == [BIASED["en"], "a", BIASED["en"], "b"]


@pytest.mark.parametrize(("form", "output"), [("text", b""), ("jsonl", b""), ("json", b"[]\n"), ("csv", b"")])
def test_empty_input(form, output):
    assert run("rewrite", *TINY, "--format", form).stdout == output


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]), max_size=30), max_size=5), st.booleans())
def test_any_text_is_read_back_from_json_and_csv(tmp_path_factory, texts, indent):
    records = [{"id": index, "text": text} for index, text in enumerate(texts)]
    array = json.dumps(records, indent=2 if indent else None)
    for name, content in {"a.jsonl": jsonl(records), "a.json": array, "a.csv": table(records)}.items():
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode())
        assert [row.text for row in read(path, Source(name))] == texts


def test_a_missing_field_names_the_option_that_chose_it(tmp_path):
    (tmp_path / "a.csv").write_text("id,body\n1,hello\n")
    with pytest.raises(biasfix.InputError, match="no field 'sex'") as error:
        next(read(tmp_path / "a.csv", Source("a.csv", field_option="--group"), field="sex"))
    assert error.value.hint == "name one of them with --group"


@pytest.mark.parametrize("command", [["detect", *TINY], ["rewrite", *TINY, "--prefix", "x_"], ["swap"]])
@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_the_formula_guard_is_removed_from_our_own_tables_alone(tmp_path, command, name):
    (path := tmp_path / "in.csv").write_text("@body,note\n@amy hello,=1+2\n'tis so,-2\n")
    run(*command, path, "--field", "@body", "-o", out := tmp_path / name)
    assert out.read_text().count("'@amy hello") >= 1
    cells = [(row.text, row.fields["note"]) for row in read(out, Source(name), field="@body")]
    assert cells == [("@amy hello", "=1+2"), ("'tis so", "-2")]
    path.write_text("text,bias_status\n'@amy hello,ok\n")
    assert [row.text for row in read(path, Source(path.name))] == ["'@amy hello"]
