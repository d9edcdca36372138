import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency

from biasfix.core.errors import UsageError
from biasfix.tables.fairness.api import fairness
from support.command import refused, run
from support.samples import BIASED, CLEAN, jsonl
from support.tables import ROLES, json_report, leaky, rows_with_counts, write
from support.tiny_pack import TINY

OPPOSITE = {"Absent": "Present", "Present": "Absent"}


def predicted(wrong):
    """Cells of 100, 50, 200 and 150 rows, each with that many mistakes."""
    rows = rows_with_counts([100, 50, 200, 150])
    left = list(wrong)
    for row in rows:
        cell = 2 * (row["gender"] == "Male") + (row["r"] == "Present")
        left[cell] -= 1
        row["prediction"] = row["r"] if left[cell] < 0 else OPPOSITE[row["r"]]
    return rows


def test_gaps_tests_and_intervals(tmp_path):
    table = write(tmp_path / "t.csv", predicted([10, 25, 40, 15]))
    result = json_report("fairness", table, "--plot", tmp_path / "p.svg")
    gaps = {key: metric["gaps"]["Female"] for key, metric in result["figures"].items()}
    expected = {"accuracy": 115 / 150 - 295 / 350, "recall:Absent": 0.1, "recall:Present": -0.4}
    assert {key: gap["value"] for key, gap in gaps.items()} == pytest.approx(expected)
    assert result["score"] == pytest.approx(expected["accuracy"])
    assert gaps["accuracy"]["p_value"] == pytest.approx(chi2_contingency([[115, 35], [295, 55]]).pvalue)
    wilson = binomtest(115, 150).proportion_ci(method="wilson")
    assert result["figures"]["accuracy"]["groups"]["Female"]["interval"] == pytest.approx(list(wilson))
    assert json_report("fairness", table, "--reference", "female")["score"] == -result["score"]
    assert "Recall of r = Present" in (tmp_path / "p.svg").read_text()
    assert "-0.400 (-0.539 to -0.254)" in run("fairness", table, *ROLES).stdout.decode()


def test_scores_boolean_spellings_and_a_group_that_lacks_a_class(tmp_path):
    rows = predicted([10, 25, 40, 15])
    expected = json_report("fairness", write(tmp_path / "t.csv", rows))["score"]
    for row in rows:
        is_present = row.pop("prediction") == "Present"
        row |= {"score": 0.3 + is_present / 2, "flag": float(is_present), "truth": row["r"] == "Present"}
    table = write(tmp_path / "t.csv", rows)
    assert (
        json_report("fairness", table, "--prediction", "score", "--threshold", 0.8, "--positive", "present")["score"]
        == expected
    )
    assert json_report("fairness", table, "--label", "truth", "--prediction", "flag")["score"] == expected
    assert "--threshold" in refused("fairness", table, *ROLES, "--prediction", "score")
    assert "--positive" in refused("fairness", table, *ROLES, "--prediction", "score", "--threshold", 0.5)
    assert "--prediction" in refused("fairness", table, *ROLES)
    lone = [row | {"gender": "Other"} for row in rows if not row["truth"]][:3]
    result = json_report(
        "fairness", write(table, rows + lone), "--label", "truth", "--prediction", "flag", "-o", tmp_path / "p.png"
    )
    assert result["reference"] == "Male"
    assert result["figures"]["recall:True"]["gaps"]["Other"] == {"value": None, "interval": [None] * 2, "p_value": None}


def test_the_output_of_detect_works_as_it_is():
    texts = {BIASED["en"]: True, CLEAN["en"]: False, "": False}
    rows = [{"text": text, "gold": gold or side == "b", "side": side} for text, gold in texts.items() for side in "ab"]
    judged = run("detect", *TINY, stdin=jsonl(rows)).stdout
    assert json_report("fairness", "-", roles=("--group", "side", "--label", "gold"), stdin=judged)["score"] == 0.5


def test_the_strategies_shrink_the_gap_from_a_planted_leak(tmp_path):
    table = write(tmp_path / "t.csv", leaky())
    codes = "1.3.1,1.3.2,1.6,2.1.1,2.2,3.1,4.2.1"
    options = "--drop", "F0min", "--normalise", "F0min", "--trees", 30, "--plot", tmp_path / "p.svg"
    baseline, *others = trials = json_report("fairness", table, "--strategy", codes, *options)["strategies"]
    assert [trial["code"] for trial in others] == codes.split(",")

    def gap(trial, key):
        return abs(trial["figures"][key]["gaps"]["Female"]["value"])

    for trial in others:
        assert all(gap(trial, key) < gap(baseline, key) / 2 for key in ("recall:Absent", "recall:Present"))
    for trial in trials:
        assert trial["figures"]["accuracy"]["overall"]["rows"] == 2400
        for key in trial["figures"]:
            beaten = any(t["accuracy"] > trial["accuracy"] and gap(t, key) <= gap(trial, key) for t in trials)
            assert not (beaten and key in trial["best_for"])
    assert baseline["best_for"]
    assert "drop-named+trim-smaller-group" in (tmp_path / "p.svg").read_text()


def test_a_forest_gains_nothing_from_knowing_the_speaker(tmp_path):
    rng = np.random.default_rng(0)
    voices = [(rng.random(), rng.choice(list(OPPOSITE))) for _ in range(80)]
    rows = [
        {"who": f"{'sS'[copy % 2]}{number}", "gender": "FM"[number % 2], "r": label, "voice": voice}
        for number, (voice, label) in enumerate(voices)
        for copy in range(8)
    ]
    options = write(tmp_path / "t.csv", rows), "--strategy", "baseline", "--trees", 10
    assert json_report("fairness", *options, "--ignore", "who")["strategies"][0]["accuracy"] > 0.95
    assert json_report("fairness", *options, "--speaker", "who")["strategies"][0]["accuracy"] < 0.7


def test_row_numbers_and_earlier_predictions_are_not_predictors(tmp_path):
    rows = sorted(leaky(10, 20), key=lambda row: row["r"])
    rows = [{"": 3 * number, "Prediction": row["r"], "token_id": -number} | row for number, row in enumerate(rows)]
    result = json_report("fairness", write(tmp_path / "t.csv", rows), "--strategy", "0.0", "--trees", 3)
    assert result["predictors"] == ["F0min", "F3", *(f"noise{number}" for number in range(8))]


def test_intersections_are_scored_by_their_extremes_and_rows_without_a_speaker_are_kept(tmp_path):
    rows = [row | {"age": row["r"][0], "speaker": row["id"][1:]} for row in predicted([10, 25, 40, 0])]
    result = json_report("fairness", write(tmp_path / "t.csv", rows), "--group", "age")
    assert (result["score"], result["figures"]["accuracy"]["widest"]["between"]) == (-0.5, ["Female & P", "Male & P"])
    assert result["figures"]["accuracy"]["overall"]["rows"] == 500


def test_classes_numbered_differently_are_refused(tmp_path):
    rows = [{"gender": gender, "r": label + 1, "prediction": label} for gender in "FM" for label in (0, 1)]
    assert "spell them alike" in refused("fairness", write(tmp_path / "t.csv", rows), *ROLES)


def test_all_skips_what_the_table_does_not_allow_and_a_named_strategy_is_refused(tmp_path):
    rows = leaky(10, 30)
    table = write(tmp_path / "t.csv", rows)
    done = run("fairness", table, *ROLES, "--strategy", "all", "--trees", 3, "--folds", 2)
    assert "equal-cells (1.6)" in done.stdout.decode()
    assert "skipped: drop-named" in done.stderr
    assert "fold 1, equal-classes-per-group" in refused("fairness", table, *ROLES, "--strategy", "1.5")
    assert "pass 10 or fewer" in refused("fairness", table, *ROLES, "--strategy", "1.6", "--folds", 11)
    rows[7]["F3"] = "oops"
    assert "line 9: F3 is 'oops'" in refused("fairness", write(table, rows), *ROLES, "--strategy", "1.6")


def test_all_skips_a_strategy_whose_default_columns_are_ignored_but_refuses_a_bad_file(tmp_path):
    table = write(tmp_path / "t.csv", [row | {"F0max": row["F0min"]} for row in leaky(10, 10)])
    options = "--strategy", "all", "--trees", 1, "--folds", 2
    notes = json_report("fairness", table, *options, "--ignore", "F0*")["notes"]
    assert any(note.startswith("skipped: normalise") for note in notes)
    importances = write(tmp_path / "i.csv", [{"predictor": "F9", "importance": 1}])
    assert "has no predictor 'F9'" in refused("fairness", table, *ROLES, *options, "--importances", importances)


def test_a_class_with_no_predictions_does_not_make_the_others_unknown(tmp_path):
    rows = [{"gender": gender, "r": label, "prediction": label.strip("a")} for gender in "FM" for label in "abc"]
    result = json_report("fairness", write(tmp_path / "t.csv", rows))
    assert result["notes"] == ["left out 2 rows with no prediction (1 F, 1 M)"]


def test_the_python_function_matches_the_command_and_reports_progress(tmp_path, capfd):
    table = write(tmp_path / "t.csv", [row | {"prediction": "Absent"} for row in leaky(10, 10)])
    columns = {"group": "gender", "label": "r"}
    steps = []
    gaps = fairness(str(table), **columns)
    comparison = fairness(table, **columns, strategy="1.1", trees=2, folds=2, progress=lambda *step: steps.append(step))
    assert capfd.readouterr().out == ""
    assert f"{gaps}\n" == run("fairness", table, *ROLES).stdout.decode()
    assert comparison.to_dict() == json_report("fairness", table, "--strategy", "1.1", "--trees", 2, "--folds", 2)
    assert steps == [(name, done, 2) for name in ("baseline", "equal-groups") for done in range(3)]
    with pytest.raises(UsageError, match="--folds 1"):
        fairness(table, **columns, strategy="all", folds=1)
