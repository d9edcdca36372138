"""NA, stray spellings and stray groups never change a result in silence."""

import pytest

from biasfix.formats.table.spellings import find_twins
from support.command import refused, run, scored
from support.samples import table_of
from support.tables import json_report, write

ROLES = ("--group", "group", "--label", "truth")
COMMANDS = [("fairness",), ("rebalance", "--strategy", "equal-groups")]


def rows_of(*groups):
    """Twenty rows for each group. Half of the first group's predictions are wrong."""
    return [
        {"group": group, "truth": n % 2, "prediction": 0 if group == groups[0] else n % 2, "age": "ab"[n // 10]}
        for group in groups
        for n in range(20)
    ]


@pytest.mark.parametrize("groups", [("NA", "EU", "AS"), ("na", "za", "bw"), ("NA", "EMEA", "APAC")])
def test_na_among_codes_is_a_group(tmp_path, groups):
    table = write(tmp_path / "t.csv", rows_of(*groups))
    assert json_report("fairness", table, roles=ROLES)["score"] == -0.5
    assert json_report("fairness", table, "--group", "age", roles=ROLES)["score"] == -0.5
    assert json_report("fairness", table, "--na", "missing", roles=ROLES)["score"] == 0
    run("rebalance", table, *ROLES, "--strategy", "equal-groups", "--drop-blank", "-o", tmp_path / "o.csv")
    assert table_of(tmp_path / "o.csv") == table_of(table)


@pytest.mark.parametrize("groups", [("NA", "F", "M"), ("NA", "Female", "Male", "Other"), ("NA", "18-30", "31+")])
def test_na_among_genders_or_numbers_is_missing_and_counted(tmp_path, groups):
    result = json_report("fairness", write(tmp_path / "t.csv", rows_of(*groups)), roles=ROLES)
    assert result["score"] == 0
    assert "left out 20 rows" in result["notes"][-1]


@pytest.mark.parametrize("command", COMMANDS)
def test_an_na_that_could_be_either_is_refused(tmp_path, command):
    table = write(tmp_path / "t.csv", rows_of("NA", "Europe", "Asia"))
    assert "line 2: group is 'NA'" in refused(*command, table, *ROLES)
    assert json_report(command[0], table, *command[1:], "--na", "value", roles=ROLES)["score"] in (-0.5, 60)


@pytest.mark.parametrize(("classes", "tested"), [(("EU", "NA"), 40), (("Absent", "Present"), 39)])
def test_a_prediction_of_na_is_a_class_only_if_the_labels_have_it(tmp_path, classes, tested):
    rows = [row | dict.fromkeys(("truth", "prediction"), classes[row["truth"]]) for row in rows_of("F", "M")]
    rows[0]["prediction"] = "NA"
    result = json_report("fairness", write(tmp_path / "t.csv", rows), roles=ROLES)
    assert result["figures"]["accuracy"]["overall"]["rows"] == tested


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("column", "stray"),
    [("group", "female."), ("group", "'female'"), ("group", "ｆｅｍａｌｅ"), ("group", "F"), ("truth", "0.")],
)
def test_a_stray_spelling_is_named(tmp_path, command, column, stray):
    rows = rows_of("female", "male")
    rows[2][column] = stray
    assert f"line 4: {column} is {stray!r}" in refused(*command, write(tmp_path / "t.csv", rows), *ROLES)


def test_a_stray_spelling_of_a_prediction_is_named(tmp_path):
    rows = rows_of("female", "male")
    rows[3]["prediction"] = "1;"
    assert "'1;' seems to be a class" in refused("fairness", write(tmp_path / "t.csv", rows), *ROLES)


def test_marks_that_carry_meaning_tell_values_apart():
    assert find_twins(["A+", "A-", "A", "<30", ">30", "30", "1", "-1", "1.5", "15", ".5", "5", "1-2", "12"]) is None
    assert find_twins([".", ",", ";"]) is None
    assert find_twins(["non-binary", "male", "Non binary"]) == (0, 2)


@pytest.mark.parametrize("stray", ["femal", "Total"])
def test_a_group_of_one_row_sets_neither_the_score_nor_the_size_of_the_others(tmp_path, stray):
    rows = rows_of("female", "male")
    table = write(tmp_path / "t.csv", [*rows, rows[1] | {"group": stray}])
    result = json_report("fairness", table, roles=ROLES)
    assert (result["score"], result["reference"]) == (-0.5, "male")
    assert repr(stray) in result["notes"][0]
    assert result["figures"]["accuracy"]["groups"][stray]["value"] == 0
    assert repr(stray) in refused("rebalance", table, *ROLES, "--strategy", "equal-groups")


@pytest.mark.parametrize("missing", ["NA", "N/A", "nan", " "])
def test_a_missing_reference_is_not_scored_as_text(tmp_path, missing):
    rewrites = [{"text": "He or she codes.", "rewrite": "They code."}, {"text": "Hi.", "rewrite": "Hi."}]
    gold = write(tmp_path / "gold.csv", [rewrites[0], {"text": "Hi.", "rewrite": missing}])
    result = scored(write(tmp_path / "p.csv", rewrites), gold, "--no-models")["tasks"]["mitigation"]
    assert result["rows"] == 1
    assert any("1 of the 2 gold rows" in note for note in result["notes"])
    assert any("too narrow" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [("999,5", "1.200,5", 1000), ("999", "1\xa0200", 1000), ("−０．５", "０．５", 0), ("20%", "85%", 50)],
)
def test_scores_in_other_spellings(tmp_path, low, high, threshold):
    rows = [row | {"prediction": (low, high)[row["prediction"]]} for row in rows_of("female", "male")]
    table = write(tmp_path / "t.csv", rows, delimiter=";")
    assert json_report("fairness", table, "--threshold", threshold, roles=ROLES)["score"] == -0.5


def test_a_fraction_is_no_threshold_for_percentages(tmp_path):
    rows = [row | {"prediction": ("20%", "85%")[row["prediction"]]} for row in rows_of("female", "male")]
    assert "pass 50 for 50%" in refused("fairness", write(tmp_path / "t.csv", rows), *ROLES, "--threshold", 0.5)


def test_spacing_in_the_gold_changes_no_interval(tmp_path):
    gold = [{"text": f"Row {n}.", "biased": n % 2} for n in range(40)]
    predictions = write(tmp_path / "p.csv", [row | {"biased": int(n % 3 > 0)} for n, row in enumerate(gold)])
    padded = [row | {"text": row["text"].replace(" ", "\xa0") + " "} for row in gold]
    plain, spaced = (scored(predictions, write(tmp_path / "g.csv", rows)) for rows in (gold, padded))
    assert plain["interval"] == spaced["interval"]
