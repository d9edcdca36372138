import json
import zipfile

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasfix.core.errors import InputError, UsageError
from biasfix.moderation.evaluate.answers import Answer
from biasfix.moderation.evaluate.api import score
from biasfix.moderation.evaluate.inputs import align
from biasfix.moderation.evaluate.tasks import Subtask
from support.command import refused, run, scored
from support.samples import BIASED, CLEAN, jsonl, save
from support.tiny_pack import TINY, TINY_PACK

PAIRS = [
    {"text": BIASED["zh"], "biased": True, "labels": ["AC", "ANB"], "rewrite": "谁都可以选择在家带孩子。"},
    {
        "text": "@amy Priya says 9 in 10 girls are bad at physics.",
        "biased": True,
        "labels": ["DI"],
        "rewrite": "@amy Priya says 9 in 10 pupils find physics hard.",
    },
]
GOLD = PAIRS + [{"text": text, "biased": False, "labels": [], "rewrite": None} for text in CLEAN.values()]


def values(report, task, part="value"):
    return {name: metric[part] for name, metric in report["tasks"][task]["figures"].items()}


def overlap(tmp_path, rewrite, reference):
    system, gold = ([{"ori_sentence": "原文", "edit_sentence": text}] for text in (rewrite, reference))
    return scored(save(tmp_path / "a.json", system), save(tmp_path / "b.json", gold), "--no-models")


@pytest.mark.slow
def test_copying_corgi_pm_gives_the_known_figures(public_data, tmp_path):
    gold = public_data / "corgi-pm/valid/biased.json"
    copies = [
        row | {"edit_sentence": row["ori_sentence"], "bias_labels": [1, 1, 1]} for row in json.loads(gold.read_bytes())
    ]
    report = scored(save(tmp_path / "copy.json", copies[::-1]), gold, "--no-models")
    metrics = values(report, "mitigation")
    expected = {"bleu": 0.835, "sentence_bleu": 0.758, "meteor": 0.862, "rouge_l_f1": 0.885, "changed": 0}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=0.001)
    assert metrics == values(report, "mitigation", "baseline")
    assert report["interval"][0] < report["score"] == metrics["mean"] < report["interval"][1]
    assert report["tasks"]["classification"]["score"] == pytest.approx(0.602, abs=0.001)
    leaderboard = scored(tmp_path / "copy.json", gold, "--no-models", "--profile", "nlpcc2025")
    assert values(leaderboard, "mitigation")["bleu"] == pytest.approx(0.013, abs=0.001)


@pytest.mark.parametrize("text", ["2024年她当选了市长", "她赢了"])
def test_chinese_against_itself_is_the_maximum_with_no_wordnet(tmp_path, monkeypatch, text):
    monkeypatch.setattr(nltk.data, "path", [])
    report = overlap(tmp_path, text, text)
    metrics = values(report, "mitigation")
    assert metrics["bleu"] == metrics["rouge_l_f1"] == 1
    assert metrics["meteor"] > 0.9
    assert "tok:jieba" in report["signature"]
    assert "synonyms=no" in report["signature"]


def test_unrelated_chinese_sentences_with_one_number_score_low(tmp_path):
    assert values(overlap(tmp_path, "2024年她当选了市长", "2024年天气很热"), "mitigation")["rouge_l_f1"] < 0.4


def test_detection_with_scores_a_baseline_and_a_paired_test(tmp_path):
    gold = save(tmp_path / "gold.jsonl", [{"text": f"row {n}", "is_biased": n < 20} for n in range(60)])
    system = save(
        tmp_path / "a.jsonl", [{"text": f"row {n}", "is_biased": 2 <= n < 24, "score": -n} for n in range(60)]
    )
    other = save(tmp_path / "b.jsonl", [{"text": f"row {n}", "biased": n % 2, "score": 0.5} for n in range(60)])
    report = scored(system, gold, "--against", other)
    expected = {"f1": 36 / 42, "precision": 18 / 22, "recall": 0.9, "false_alarm_rate": 0.1, "auc": 1}
    assert values(report, "detection") == pytest.approx(expected)
    assert list(values(report, "detection", "baseline").values()) == pytest.approx([0.5, 1 / 3, 1, 1, 0.5])
    assert report["against"]["value"] == pytest.approx(0.4)
    assert report["against"]["p"] < 0.01
    assert scored(system, gold, "--against", system)["against"]["p"] == 1
    assert scored(system, gold, "--seed", 1)["interval"] != report["interval"]
    text = run("score", system, "--gold", gold, "--against", other).stdout.decode()
    assert "F1 0.857, above the baseline" in text
    assert report["signature"] in text


@pytest.mark.parametrize(("name", "options"), [("out.jsonl", []), ("out.csv", []), ("out.json", ["--prefix", "my_"])])
def test_biasfix_output_is_scored_and_not_the_gold_fields_copied_into_it(tmp_path, name, options):
    rows = [{"edit_sentence": row["rewrite"]} | {key: row[key] for key in ("text", "biased", "labels")} for row in GOLD]
    rows[1]["text"] = BIASED["en"]  # a sentence that the tiny pack knows
    gold = save(tmp_path / "gold.json", rows)
    run("rewrite", *TINY, gold, "--threshold", 1, "-o", tmp_path / name, *options)
    report = scored(tmp_path / name, gold, "--no-models", *options)
    assert report["score"] == report["baseline"] < 0.9
    assert (values(report, "detection")["f1"], values(report, "detection")["auc"]) == (0, 1)
    assert any("classify" in note for note in report["tasks"]["classification"]["notes"])
    assert not options or "--prefix my_" in refused("score", tmp_path / name, "--gold", gold)


@pytest.mark.slow
def test_the_default_pack_checks_bias_names_and_meaning(tmp_path):
    gold = save(tmp_path / "gold.json", PAIRS)
    emptied = save(tmp_path / "emptied.json", [row | {"rewrite": ""} for row in PAIRS])
    report = scored(gold, gold, "--against", emptied)
    names = "changed", "no_longer_flagged", "names_kept", "numbers_kept"
    assert [values(report, "mitigation")[name] for name in names] == [1, 1, 1, 1]
    assert [values(report, "mitigation", "baseline")[name] for name in names] == [0, 0, 1, 1]
    assert [values(report, "mitigation", "against")[name]["value"] for name in (*names, "similarity")] == [0] * 5
    assert 0.5 < values(report, "mitigation")["similarity"] < 0.99


def test_offline_with_no_models_it_says_what_it_left_out(tmp_path):
    gold = save(tmp_path / "gold.json", PAIRS)
    report = scored(gold, gold, env={"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}, process=True)
    assert values(report, "mitigation")["bleu"] == 1
    assert "similarity" not in values(report, "mitigation")
    assert "Not measured" in report["tasks"]["mitigation"]["notes"][-1]


def test_nan_binary_labels_and_upvotes_are_not_taken_for_answers(tmp_path):
    gold = save(tmp_path / "gold.json", [row | {"rewrite": row["rewrite"] or float("nan")} for row in GOLD])
    system = [
        row | {"labels": int(row["biased"]), "probability": int(row["biased"]), "score": n}
        for n, row in enumerate(GOLD)
    ]
    report = scored(save(tmp_path / "mine.json", system), gold, "--no-models")
    assert {task: result["rows"] for task, result in report["tasks"].items()} == {"mitigation": 2, "detection": 4}
    assert values(report, "detection")["auc"] == values(report, "mitigation")["bleu"] == 1


@pytest.mark.parametrize(
    ("system", "task", "note"),
    [
        (GOLD, "mitigation", "the gold's own answers"),
        ([row | {"rewrite": " "} for row in GOLD], "mitigation", "2 rewrites are blank"),
        ([row | {"score": upvotes} for upvotes, row in enumerate(GOLD)], "detection", "that they are bias scores"),
    ],
)
def test_a_figure_that_may_mislead_gets_a_note(tmp_path, system, task, note):
    report = scored(save(tmp_path / "mine.json", system), save(tmp_path / "gold.json", GOLD), "--no-models")
    assert note in " ".join(report["tasks"][task]["notes"])


def test_biasfix_output_with_another_text_field_is_not_paired_by_position(tmp_path):
    truth = [{"text": text, "biased": side is BIASED} for side in (BIASED, CLEAN) for text in side.values()]
    posts = save(tmp_path / "posts.jsonl", [{"body": row["text"]} for row in truth[::-1]])
    system, gold = tmp_path / "mine.jsonl", save(tmp_path / "gold.json", truth)
    run("detect", *TINY, posts, "--field", "body", "-o", system)
    assert "--field body" in refused("score", system, "--gold", gold)
    assert scored(system, gold, "--field", "body")["score"] == 1


def test_detection_needs_nothing_of_the_other_tasks(tmp_path):
    for name, rows in ("biased", GOLD[:2]), ("non-biased", GOLD[2:]):
        save(tmp_path / f"detection/{name}.json", [{"text": row["text"]} for row in rows])
    assert scored(save(tmp_path / "a.json", GOLD), tmp_path)["score"] == 1
    topics = save(tmp_path / "b.json", [row | {"labels": ["sport"]} for row in GOLD])
    assert scored(topics, tmp_path, "--task", "detection")["score"] == 1


def test_plain_lines_on_a_pipe_are_paired_by_position(tmp_path):
    lines = "".join(f"{row['rewrite']}\n" for row in PAIRS)
    report = scored("-", save(tmp_path / "gold.json", PAIRS), "--no-models", stdin=lines)
    assert values(report, "mitigation")["bleu"] == 1
    assert "by position" in report["tasks"]["mitigation"]["notes"][0]


@pytest.mark.parametrize(
    ("system", "gold", "expected"),
    [
        (PAIRS, PAIRS[:1], ["line 2", "2 predictions, 1 gold rows: 1 extra", "@amy"]),
        (PAIRS[:1], PAIRS, ["gold.jsonl, line 2", "1 predictions, 2 gold rows: 1 missing"]),
        (PAIRS[:1] * 2, PAIRS, ["line 2", "1 repeated, 1 missing"]),
        ([{"rewrite": "a"}] * 2, PAIRS[:1], ["line 2", "2 predictions, 1 gold rows"]),
        ([PAIRS[0], PAIRS[1] | {"rewrite": None}], PAIRS, ["line 2", "1 of 2"]),
        ([PAIRS[0] | {"biased": "maybe"}], PAIRS[:1], ["line 1", "maybe"]),
        ([PAIRS[0] | {"labels": [1, 0]}], PAIRS[:1], ["line 1", "unknown label"]),
        ([PAIRS[0] | {"score": "high"}], PAIRS[:1], ["line 1", "not a number"]),
        ([PAIRS[0] | {"rewrite": ["a"]}], PAIRS[:1], ["line 1", "not text"]),
        ([PAIRS[0] | {"rewrite": "a " * 6000}], PAIRS[:1], ["line 1", "10,000"]),
        ([{"text": "a"}], PAIRS[:1], ["nothing to score"]),
        ([PAIRS[0] | {"edit_sentence": "the gold"}], PAIRS[:1], ["line 1", "`edit_sentence` and `rewrite` differ"]),
        ([PAIRS[0] | {"is_biased": 0}], PAIRS[:1], ["line 1", "`is_biased` and `biased` differ"]),
        ([{"body": row["text"], "biased": True} for row in PAIRS[::-1]], PAIRS, ["line 1", "--field body"]),
        ([{"body": f" {row['text']}", "biased": True} for row in PAIRS[::-1]], PAIRS, ["--field body"]),
        ([], PAIRS, ["no rows"]),
    ],
)
def test_bad_rows_are_refused_with_the_counts_and_the_first_offender(tmp_path, system, gold, expected):
    message = refused("score", save(tmp_path / "mine.jsonl", system), "--gold", save(tmp_path / "gold.jsonl", gold))
    assert all(part in message for part in expected), message


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"a.txt": ""}, "not a submission"),
        ({"a_task1.json": jsonl(GOLD)}, "TEAM_task2.json"),
        ({"a_task1.json": "[{"}, "a_task1.json"),
    ],
)
def test_a_bad_zip_is_refused(tmp_path, members, expected):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    gold = save(tmp_path / "gold.json", GOLD)
    assert expected in refused("score", tmp_path / "a.zip", "--gold", gold)
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    assert "not a readable zip" in refused("score", tmp_path / "a.zip", "--gold", gold)


@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=4)] * 2)
def test_rows_are_aligned_whole_or_refused(system, gold):
    sides = [[Answer(place=str(n), source=text, biased=True) for n, text in enumerate(side)] for side in (system, gold)]
    if sorted(system) != sorted(gold):
        with pytest.raises(InputError, match=f"{len(system)} predictions, {len(gold)} gold"):
            align(*sides, Subtask.DETECTION)
        return
    aligned = align(*sides, Subtask.DETECTION)
    assert [row.source for row in aligned] == gold
    assert len({row.place for row in aligned}) == len(system)


def test_the_python_function_matches_the_command(tmp_path, capfd):
    gold = save(tmp_path / "gold.json", PAIRS)
    report = score(str(gold), gold=gold, pack=TINY_PACK)
    assert capfd.readouterr().out == ""
    assert report.to_dict() == scored(gold, gold, *TINY)
    assert f"{report}\n" == run("score", gold, "--gold", gold, *TINY).stdout.decode()
    metrics = values(report.to_dict(), "mitigation", "baseline")
    assert [metrics["no_longer_flagged"], metrics["similarity"]] == pytest.approx([0, 1], abs=1e-5)


@pytest.mark.parametrize("options", [{"task": "x"}, {"profile": "x"}, {"input_format": "x"}, {"gold": []}])
def test_the_python_function_checks_its_arguments(tmp_path, options):
    gold = save(tmp_path / "gold.json", PAIRS)
    with pytest.raises(UsageError, match=f"--{next(iter(options)).replace('_', '-')}"):
        score(gold, **{"gold": gold} | options)
