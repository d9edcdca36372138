import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from biasfix.core.errors import InputError, UsageError
from biasfix.stats.strategies import Step
from biasfix.tables.rebalance.api import rebalance
from support.command import refused, run
from support.samples import jsonl, table_of
from support.tables import ROLES, counts_in, json_report, leaky, rows_with_counts, write

START = [1504, 284, 2548, 1284]  # the cells of the published study
OTHER = [400, 1000, 200, 400]


def rebalanced(table, strategy, *arguments, **options):
    done = run("rebalance", table, *ROLES, "--strategy", strategy, *arguments, **options)
    return list(csv.DictReader(io.StringIO(done.stdout.decode())))


@pytest.mark.parametrize(
    ("start", "code", "expected"),
    [
        (START, "1.3.1", [563, 284, 2548, 1284]),
        (START, "1.3.2", [1504, 284, 2548, 481]),
        (START, "1.4", [1504, 284, 1504, 284]),
        (START, "1.5", [284, 284, 1284, 1284]),
        (START, "1.6", [284] * 4),
        (START, "0.0", START),
        (OTHER, "1.3.1", [400, 1000, 160, 400]),
        (OTHER, "1.3.2", [400, 800, 200, 400]),
    ],
)
def test_the_published_counts(tmp_path, start, code, expected):
    rows = rows_with_counts(start)
    kept = rebalanced(write(tmp_path / "t.csv", rows), code)
    assert counts_in(kept) == expected
    assert kept == [rows[number] for number in sorted({int(row["id"]) for row in kept})]


def test_the_unstratified_strategies_and_their_seeds(tmp_path):
    table = write(tmp_path / "t.csv", rows_with_counts(START))
    kept = rebalanced(table, "1.1")
    groups = counts_in(kept)
    classes = counts_in(rebalanced(table, "1.2"))
    assert (groups[:2], sum(groups[2:])) == ([1504, 284], 1788)
    assert (classes[1::2], sum(classes[::2])) == ([284, 1284], 1568)
    assert kept == rebalanced(table, "equal-groups") != rebalanced(table, "1.1", "--seed", -1)


@pytest.mark.slow
def test_the_published_importances(public_data, tmp_path):
    files = sorted((public_data / "slac-fairness").glob("Var-Imp*.csv"))
    names = [row["Measure"] for row in table_of(files[0])]
    table = write(tmp_path / "t.csv", [row | dict.fromkeys(names, "1") for row in rows_with_counts([2] * 4)])
    options = [word for file in files for word in ("--importances", file)]
    left = [len(rebalanced(table, f"2.1.{number}", *options)[0]) - 3 for number in range(1, 6)]
    assert [180 - count for count in left] == [18, 36, 90, 13, 40]
    assert "a column for each group" in refused("rebalance", table, *ROLES, "--strategy", "2.1.4", *options[:2])


def test_forests_drop_a_cue_to_the_group_and_a_predictor_that_works_for_one_group_only(tmp_path):
    rows = leaky(20, 30)
    table = write(tmp_path / "t.csv", rows)
    assert json_report("rebalance", table, "--strategy", "2.1.1", "--trees", 40)["dropped"] == ["F0min"]
    for row in rows:
        row["noise0"] = 0 if row["gender"] == "Female" else int(row["r"] == "Present")
    result = json_report("rebalance", write(table, rows), "--strategy", "drop-differing-half", "--trees", 40)
    assert "noise0" in result["dropped"]
    assert "F3" not in result["dropped"]


def test_normalising_and_combinations(tmp_path):
    lines = ["a,Female,Absent,200,1,5", "a,Female,Present,210,NA,6", "b,Male,Absent,100,3,7", "b,Male,Present,130,5,8"]
    (table := tmp_path / "t.csv").write_text("\n".join(["speaker,gender,r,F0min,F0max,F3", *lines]))
    kept = [list(row.values())[3:] for row in rebalanced(table, "4.4.1")]
    assert kept == [["-5.0", "0.0", "5"], ["5.0", "NA", "6"], ["-15.0", "-1.0", "7"], ["15.0", "1.0", "8"]]
    (means := tmp_path / "means.csv").write_text("speaker,F3\nb,1\na,2\nc,9\n")
    kept = rebalanced(
        table, "normalise", "--strategy", "2.2", "--drop", "F0*", "--normalise", "f3", "--baselines", means
    )
    assert [list(row.values())[3:] for row in kept] == [["3.0"], ["4.0"], ["6.0"], ["7.0"]]
    assert list(rebalanced(table, "4.3.2")[0]) == ["speaker", "gender", "r", "F3"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet", ".csv.gz"])
def test_every_format_keeps_its_other_cells(tmp_path, suffix):
    rows = [
        row | {"note": f"她说 {row['id']}", "x": row["id"], "y": "1", "speaker": "s"}
        for row in rows_with_counts([3] * 4)
    ]
    plain, saved, out = write(tmp_path / "t.csv", rows), tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    run("rebalance", plain, *ROLES, "--strategy", "baseline", "-o", saved)
    run("rebalance", saved, *ROLES, "--strategy", "2.2+3.1+1.6", "--drop", "y", "--normalise", "x", "-o", out)
    result = table_of(out)
    assert [float(row.pop("x")) for row in result] == [number - 5.5 for number in range(12)]
    assert result == [{name: row[name] for name in ("id", "gender", "r", "note", "speaker")} for row in rows]


def test_titles_encodings_compression_and_nested_fields_give_the_same_rows(tmp_path):
    rows = rows_with_counts([5, 3, 9, 4])
    expected = [row["id"] for row in rebalanced(write(tmp_path / "t.csv", rows), "1.6")]
    messy = [row | {"gender": f"{row['gender'].upper()} "} if int(row["id"]) % 3 else row for row in rows]
    text = write(tmp_path / "m.csv", messy, delimiter=";").read_text()
    for content in (f"Survey\n\n{text}\n".encode("utf-16"), gzip.compress(text.encode()), jsonl(messy).encode()):
        run("rebalance", "-", *ROLES, "--strategy", "1.6", "-o", tmp_path / "o.jsonl", stdin=content)
        assert [row["id"] for row in table_of(tmp_path / "o.jsonl")] == expected
    nested = jsonl({"id": row["id"], "who": {"gender": row["gender"]}, "r": row["r"]} for row in rows)
    done = run("rebalance", "-", "--group", "who.gender", "--label", "R", "--strategy", "1.6", stdin=nested)
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == expected


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", ("1.5", "2.0"), ["-0.25", "0.25"]),
        (";", ("1,500", "2"), ["-0,25", "0,25"]),
        ("\t", ("1,5", "2,000"), ["-0,25", "0,25"]),
        (",", ("1,200", "980"), ["110.0", "-110.0"]),
        (",", ("1.5%", "2%"), ["-0.25", "0.25"]),
        ("\t", ("1,200", "980"), None),
        (";", ("1,5", "2.5"), None),
    ],
)
def test_a_column_has_one_decimal_mark(tmp_path, separator, cells, expected):
    rows = [
        row | {"speaker": "s", "x": x, "note": "a, b"}
        for row, x in zip(rows_with_counts([1] * 4), cells * 2, strict=True)
    ]
    command = "rebalance", write(tmp_path / "t.csv", rows, delimiter=separator), *ROLES, "--strategy", "3.1"
    if expected is None:
        assert "decimal mark" in refused(*command, "--normalise", "x")
    else:
        result = csv.DictReader(io.StringIO(run(*command, "--normalise", "x").stdout.decode()), delimiter=separator)
        assert [row["x"] for row in result] == expected * 2


def test_parquet_keeps_its_types(tmp_path):
    table = pa.Table.from_pylist(rows_with_counts([2] * 4)).append_column("small", pa.array(range(8), pa.int8()))
    pq.write_table(table, tmp_path / "t.parquet")
    run("rebalance", tmp_path / "t.parquet", *ROLES, "--strategy", "2.2", "--drop", "id", "-o", tmp_path / "o.parquet")
    assert pq.read_table(tmp_path / "o.parquet") == table.drop_columns("id")


@pytest.mark.parametrize(
    ("counts", "arguments", "words"),
    [
        ([10, 9, 30, 4], ["--strategy", "1.4"], "'Male' and r 'Present' is too small, with 4 rows where it needs 9"),
        ([3, 9, 30, 4], ["--strategy", "1.5"], "'Female' and r 'Absent' is too small"),
        ([3, 0, 30, 4], ["--strategy", "1.6"], "with 0 rows"),
        ([3, 1, 1, 40], ["--strategy", "1.3.1"], "no row would be left"),
        ([3, 3, 0, 0], ["--strategy", "1.1"], "--group gender: it has only 'Female'"),
        ([3] * 4, ["--strategy", "1.7"], "equal-cells (1.6)"),
        ([3] * 4, ["--strategy", "1.1", "--format", "text"], "cannot be written as text"),
        ([3] * 4, ["--strategy", "2.2"], "name your own with --drop"),
        ([3] * 4, ["--strategy", "2.2", "--drop", "r"], "not predictors"),
        ([3] * 4, ["--strategy", "2.1.1"], "no predictor"),
        ([3] * 4, ["--strategy", "3.1"], "--speaker"),
        ([3] * 4, ["--strategy", "1.1", "--drop", "id"], "no strategy here uses it"),
        ([3] * 4, ["--strategy", "1.1", "--group", "sex"], "--group sex"),
        ([3] * 4, ["--strategy", "1.1", "--label", "y"], "--label y"),
    ],
)
def test_an_impossible_strategy_is_refused_and_writes_nothing(tmp_path, counts, arguments, words):
    table = write(tmp_path / "t.csv", rows_with_counts(counts))
    assert words in run("rebalance", table, *ROLES, *arguments, "-o", tmp_path / "o.csv", status=2).stderr
    assert list(tmp_path.iterdir()) == [table]


def test_blank_rows_unknown_columns_and_overwriting_the_input_are_refused(tmp_path):
    rows = rows_with_counts([3] * 4)
    rows[4]["r"] = "NA"
    table = write(tmp_path / "t.csv", rows)
    assert "line 6: no r" in refused("rebalance", table, *ROLES, "--strategy", "0.0")
    assert rebalanced(table, "0.0", "--drop-blank") == rows[:4] + rows[5:]
    assert "one of them with --group" in refused("rebalance", table, "--group", "x", *ROLES[2:], "--strategy", "0.0")
    assert "overwrite an input" in refused("rebalance", table, *ROLES, "--strategy", "0.0", "-o", table)


def test_the_python_function_matches_the_command_and_prints_nothing(tmp_path, capfd):
    table = write(tmp_path / "t.csv", rows_with_counts([5, 3, 9, 4]))
    result = rebalance(str(table), group="gender", label="r", strategy="1.6", output=tmp_path / "o.csv")
    assert rebalance(table, group=["gender"], label="r", strategy=["equal-cells"]).cells == result.cells
    assert capfd.readouterr() == ("", "")
    assert result.to_dict() == json_report("rebalance", table, "--strategy", "1.6")
    assert table_of(tmp_path / "o.csv") == rebalanced(table, "1.6")
    assert f"{result}\n" == run("rebalance", table, *ROLES, "--strategy", "1.6").stderr


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"trees": 0}, UsageError, "--trees 0"),
        ({"group": []}, UsageError, "--group is empty"),
        ({"strategy": []}, UsageError, "--strategy"),
        ({"input_format": "xml"}, UsageError, "--input-format xml"),
        ({"output": "-", "output_format": "xml"}, UsageError, "written as xml"),
        ({"strategy": "1.4"}, InputError, "too small"),
    ],
)
def test_the_python_function_checks_its_arguments(tmp_path, options, error, words):
    table = write(tmp_path / "t.csv", rows_with_counts([10, 9, 30, 4]))
    with pytest.raises(error, match=words):
        rebalance(table, **{"group": "gender", "label": "r", "strategy": "1.6"} | options)


def test_the_help_lists_every_strategy():
    lines = [line.split()[:2] for line in run("rebalance", "--help").stdout.decode().splitlines()]
    assert all([step, step.code] in lines for step in Step)
