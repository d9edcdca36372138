import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.core.errors import BiasfixError
from biasfix.formats.table.columns import Categories
from biasfix.stats.downsampling import counts_of, downsample
from biasfix.stats.strategies import DOWNSAMPLING, Step, Strategy
from support.command import refused, run
from support.samples import jsonl, table_of
from support.tables import ROLES, counted, counts_in, figures, leaky, write

START, OTHER = [1504, 284, 2548, 1284], [400, 1000, 200, 400]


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
    rows = counted(start)
    kept = rebalanced(write(tmp_path / "t.csv", rows), code)
    assert counts_in(kept) == expected
    assert kept == [rows[number] for number in sorted({int(row["id"]) for row in kept})]


def test_the_unstratified_strategies_and_their_seeds(tmp_path):
    table = write(tmp_path / "t.csv", counted(START))
    groups, classes = counts_in(kept := rebalanced(table, "1.1")), counts_in(rebalanced(table, "1.2"))
    assert (groups[:2], sum(groups[2:])) == ([1504, 284], 1788)
    assert (classes[1::2], sum(classes[::2])) == ([284, 1284], 1568)
    assert kept == rebalanced(table, "equal-groups") != rebalanced(table, "1.1", "--seed", -1)


@given(
    st.lists(st.lists(st.integers(0, 40), min_size=2, max_size=2), min_size=2, max_size=3),
    st.sampled_from(DOWNSAMPLING),
)
def test_any_counts_are_refused_or_end_balanced(start, step):
    start = np.array(start)
    cells = np.repeat(np.arange(start.size), start.ravel())
    groups, classes = Categories("g", list("abc")[: len(start)], cells // 2), Categories("c", ["x", "y"], cells % 2)
    try:
        kept = downsample(step, groups, classes, np.arange(len(cells)), 0)
    except BiasfixError:
        assert not start.all() or step not in (Step.EQUAL_GROUPS, Step.EQUAL_CLASSES, Step.EQUAL_CELLS)
        return
    after = counts_of(groups, classes, kept)
    assert (np.diff(kept) > 0).all()
    if step in (Step.TRIM_SMALLER, Step.TRIM_LARGER):
        assert (after != start).sum() <= 1
        assert abs(after[0, 0] * after[1, 1] - after[0, 1] * after[1, 0]) < after.max()
    else:
        equal = {"1.1": after.sum(1), "1.2": after.sum(0), "1.4": after, "1.5": after.T, "1.6": after.ravel()}
        assert not np.ptp(equal[Strategy((step,)).code], axis=0).any()


def test_the_published_importances(public_data, tmp_path):
    files = sorted((public_data / "slac-fairness").glob("Var-Imp*.csv"))
    names = [row["Measure"] for row in table_of(files[0])]
    table = write(tmp_path / "t.csv", [row | dict.fromkeys(names, "1") for row in counted([2] * 4)])
    options = [word for file in files for word in ("--importances", file)]
    left = [len(rebalanced(table, f"2.1.{number}", *options)[0]) - 3 for number in range(1, 6)]
    assert [180 - count for count in left] == [18, 36, 90, 13, 40]
    assert "a column for each group" in refused("rebalance", table, *ROLES, "--strategy", "2.1.4", *options[:2])


def test_forests_find_the_predictor_that_tells_the_group_and_one_that_serves_one_group(tmp_path):
    rows = leaky(20, 30)
    table = write(tmp_path / "t.csv", rows)
    assert figures("rebalance", table, "--strategy", "2.1.1", "--trees", 40)["dropped"] == ["F0min"]
    for row in rows:
        row["noise0"] = 0 if row["gender"] == "Female" else int(row["r"] == "Present")
    found = figures("rebalance", write(table, rows), "--strategy", "drop-differing-half", "--trees", 40)
    assert "noise0" in found["dropped"]
    assert "F3" not in found["dropped"]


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
    rows = [row | {"note": f"她说 {row['id']}", "x": row["id"], "y": "1", "speaker": "s"} for row in counted([3] * 4)]
    plain, saved, out = write(tmp_path / "t.csv", rows), tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    run("rebalance", plain, *ROLES, "--strategy", "baseline", "-o", saved)
    run("rebalance", saved, *ROLES, "--strategy", "2.2+3.1+1.6", "--drop", "y", "--normalise", "x", "-o", out)
    found = table_of(out)
    assert [float(row.pop("x")) for row in found] == [number - 5.5 for number in range(12)]
    assert found == [{name: row[name] for name in ("id", "gender", "r", "note", "speaker")} for row in rows]


def test_tables_as_people_save_them(tmp_path):
    rows = counted([5, 3, 9, 4])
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
    rows = [row | {"speaker": "s", "x": x, "note": "a, b"} for row, x in zip(counted([1] * 4), cells * 2, strict=True)]
    command = "rebalance", write(tmp_path / "t.csv", rows, delimiter=separator), *ROLES, "--strategy", "3.1"
    if expected is None:
        assert "decimal mark" in refused(*command, "--normalise", "x")
    else:
        found = csv.DictReader(io.StringIO(run(*command, "--normalise", "x").stdout.decode()), delimiter=separator)
        assert [row["x"] for row in found] == expected * 2


def test_parquet_keeps_its_types(tmp_path):
    table = pa.Table.from_pylist(counted([2] * 4)).append_column("small", pa.array(range(8), pa.int8()))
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
        ([3] * 4, ["--strategy", "2.2"], "name your own with --drop"),
        ([3] * 4, ["--strategy", "2.2", "--drop", "r"], "not predictors"),
        ([3] * 4, ["--strategy", "2.1.1"], "no predictor"),
        ([3] * 4, ["--strategy", "3.1"], "--speaker"),
        ([3] * 4, ["--strategy", "1.1", "--drop", "id"], "no strategy here uses it"),
        ([3] * 4, ["--strategy", "1.1", "--group", "sex"], "--group sex"),
        ([3] * 4, ["--strategy", "1.1", "--label", "y"], "--label y"),
    ],
)
def test_what_cannot_be_done_is_refused_and_writes_nothing(tmp_path, counts, arguments, words):
    table = write(tmp_path / "t.csv", counted(counts))
    assert words in run("rebalance", table, *ROLES, *arguments, "-o", tmp_path / "o.csv", status=2).stderr
    assert list(tmp_path.iterdir()) == [table]


def test_no_row_or_file_is_lost_unasked(tmp_path):
    rows = counted([3] * 4)
    rows[4]["r"] = "NA"
    table = write(tmp_path / "t.csv", rows)
    assert "line 6: no r" in refused("rebalance", table, *ROLES, "--strategy", "0.0")
    assert rebalanced(table, "0.0", "--drop-blank") == rows[:4] + rows[5:]
    assert "one of them with --group" in refused("rebalance", table, "--group", "x", *ROLES[2:], "--strategy", "0.0")
    assert "overwrite an input" in refused("rebalance", table, *ROLES, "--strategy", "0.0", "-o", table)
