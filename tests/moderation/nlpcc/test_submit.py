import json
import zipfile

import pytest

from biasfix.core.errors import OutputError
from biasfix.core.progress import no_progress
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.nlpcc import archive
from biasfix.moderation.nlpcc.answers import TaskSolver
from biasfix.moderation.nlpcc.api import submit
from biasfix.moderation.packs.pack import Pack
from support.command import refused, run, scored
from support.engines import ScriptedEngine
from support.samples import BIASED, CLEAN, save, written
from support.tiny_pack import TINY, TINY_PACK

FRENCH = "Les femmes ne savent pas conduire."
UNKNOWN = [BIASED["zh"], CLEAN["zh"], "男人不能哭。", "今天下雨。"]
KNOWN = [BIASED["zh"], "今天下雨。那个女司机把车停在了门口。", FRENCH, BIASED["zh"]]


def arguments(folder, unknown=UNKNOWN):
    detection = save(folder / "d.json", [{"text": text} for text in unknown])
    mitigation = save(folder / "m.json", [{"ori_sentence": text} for text in KNOWN])
    return ["submit", "--detection", detection, "--mitigation", mitigation, "--team", "队 A", "-o", folder / "a.zip"]


def members(path):
    with zipfile.ZipFile(path) as opened:
        return {name: json.loads(opened.read(name)) for name in opened.namelist()}


@pytest.fixture(scope="module")
def submitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("submission")
    return folder / "a.zip", run(*arguments(folder), *TINY)


def test_the_zip_has_the_tasks_form(tmp_path, pipeline):
    done = run(*arguments(tmp_path))
    path = tmp_path / "a.zip"
    assert list(members(path)) == [f"队 A_task{number}.json" for number in (1, 2, 3)]
    verdicts, labels, rewrites = members(path).values()
    assert verdicts == [{"text": text, "is_biased": text in (BIASED["zh"], "男人不能哭。")} for text in UNKNOWN]
    assert [row["ori_sentence"] for row in labels] == [row["ori_sentence"] for row in rewrites] == KNOWN
    assert all(len(row["bias_labels"]) == 3 and 1 in row["bias_labels"] for row in labels)
    assert [row["edit_sentence"] != row["ori_sentence"] for row in rewrites] == [True, True, False, True]
    assert next(pipeline.detect(KNOWN[1])).bias.biased is False, "this row must show that the verdict is ignored"
    assert "1 rows of task 2 could not be judged" in done.stderr
    assert "1 rows of task 3" in done.stderr
    assert "untuned" not in done.stderr


def test_python_writes_the_commands_zip_and_returns_its_answers(submitted, tmp_path):
    path, done = submitted
    inputs = {"detection": path.with_name("d.json"), "mitigation": str(path.with_name("m.json"))}
    submission = submit(**inputs, team="队 A", output=tmp_path / "a.zip", pack=TINY_PACK)
    assert submission.output.read_bytes() == path.read_bytes()
    verdicts, labels, rewrites = members(path).values()
    assert submission.verdicts == [row["is_biased"] for row in verdicts]
    assert submission.labels == [row["bias_labels"] for row in labels]
    assert submission.rewrites == [row["edit_sentence"] for row in rewrites]
    assert submission.verdicts[:2] == [True, False] and submission.rewrites[0] != KNOWN[0]
    assert str(submission).endswith("4 verdicts, and labels and rewrites for 4 rows.")
    assert "1 rows of task 2 could not be judged" in done.stderr


@pytest.mark.parametrize(
    ("answer", "judgement", "changed", "note"),
    [
        ("谁都可以在家带孩子。", "accepted", True, None),
        ("谁都可以在家带孩子。", "needless", True, "have a rewrite that the critic or the experts doubt"),
        ("谁都可以在家带3个孩子。", "accepted", False, "got no usable rewrite"),
        ("NONE", "accepted", False, "got no usable rewrite"),
    ],
)
def test_a_doubted_rewrite_beats_a_copy_but_a_faulty_one_does_not(answer, judgement, changed, note):
    solver = TaskSolver(Pack.open(TINY_PACK), ScriptedEngine(["女人"], answer, judgement), no_progress)
    _, rewrites = solver.label_and_rewrite([BIASED["zh"]], [0], 0)
    assert rewrites == [answer if changed else BIASED["zh"]]
    assert [note in fallback for fallback in solver.fallbacks if "task 3" in fallback] == [True] * bool(note)


def test_the_shipped_pack_decides_every_label():
    pack = Pack.open("default")
    solver = TaskSolver(pack, LocalEngine(pack, "int8", 8), no_progress)
    labels, _ = solver.label_and_rewrite([row["text"] for row in written("zh") if row["biased"]][::50], [], 0)
    assert all(set(column) == {0, 1} for column in zip(*labels, strict=True))


@pytest.mark.slow
def test_one_input_never_informs_the_answers_for_the_other(tmp_path):
    run(*arguments(tmp_path))
    _, *usual = members(tmp_path / "a.zip").values()
    run(*arguments(tmp_path, KNOWN[1:2]))
    verdicts, *rest = members(tmp_path / "a.zip").values()
    assert verdicts == [{"text": KNOWN[1], "is_biased": False}]
    assert rest == usual


def test_the_zip_is_scored_against_the_tasks_folder_beside_the_leaderboard(submitted, tmp_path):
    save(tmp_path / "detection/biased.json", [{"text": text} for text in UNKNOWN[::2]])
    save(tmp_path / "detection/non-biased.json", [{"text": text} for text in UNKNOWN[1::2]])
    gold = [{"ori_sentence": text, "bias_labels": [1, 0, 1], "edit_sentence": "谁都可以带孩子。"} for text in KNOWN]
    save(tmp_path / "classification and mitigation/biased.json", gold)
    report = scored(submitted[0], tmp_path, "--no-models", "--against", submitted[0])
    scores = {task: result["score"] for task, result in report["tasks"].items()}
    assert scores["detection"] == report["against"]["p"] == 1
    assert report["score"] == pytest.approx(sum(scores.values()) / 3)
    assert "profile:nlpcc2025" in report["signature"]
    shown = run("score", submitted[0], "--gold", tmp_path, "--no-models").stdout.decode()
    assert all(part in shown for part in ("0.850", f"{report['score']:.3f}", "not the task's test set"))
    for (task, score), content in zip(scores.items(), members(submitted[0]).values(), strict=True):
        alone = scored(save(tmp_path / "one.json", content), tmp_path, "--no-models", "--profile", "nlpcc2025")
        assert (alone["task"], alone["score"]) == (task, score)


@pytest.mark.parametrize(
    ("option", "value", "expected"),
    [
        ("--team", "../up", "--team"),
        ("--detection", "m.json", "--detection takes"),
        ("--mitigation", "missing.json", "missing.json"),
        ("--detection", "blank.json", "row 2"),
        ("--detection", "nested.json", "no usable text"),
        ("--detection", "broken.jsonl", "line 2: not valid JSON"),
        ("-o", "d.json", "overwrite"),
        ("-o", "missing/a.zip", "a folder that exists"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, option, value, expected):
    save(tmp_path / "blank.json", [{"text": "好"}, {"text": None}])
    save(tmp_path / "nested.json", [{"text": ["好"]}])
    (tmp_path / "broken.jsonl").write_text('{"text": "a"}\n{"text": \n')
    command = arguments(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert expected in refused(*command, option, value if option == "--team" else tmp_path / value)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("task", "answers"), [(0, [None]), (0, []), (1, [[1, 0]]), (1, [[2, 0, 0]]), (2, [""])])
def test_a_zip_that_does_not_validate_is_not_written(tmp_path, task, answers):
    tasks = [(["a"], [True]), (["a"], [[1, 0, 0]]), (["a"], ["b"])]
    tasks[task] = (["a"], answers)
    with pytest.raises(OutputError, match=f"task{task + 1}"):
        archive.write_zip(tmp_path / "a.zip", "team", tasks)
    assert not list(tmp_path.iterdir())
