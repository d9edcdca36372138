"""The file functions, shards, progress, and the final count."""

import json
import os
import pty
import re
import select
import signal
import subprocess

import pytest

import biasfix
from biasfix import InputError, SelfDebias, UsageError
from biasfix.cli import messages
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.jobs.api import classify_files, detect_files, rewrite_files
from biasfix.moderation.jobs.swap import swap_files
from biasfix.moderation.pipeline import Pipeline, open_engine
from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, CLEAN, STORED, jsonl, save, table_of
from support.tiny_pack import TINY, TINY_PACK


def test_the_functions_write_what_the_commands_write_and_print_nothing(tmp_path, capfd):
    path = save(tmp_path / "in.jsonl", [{"body": text} for text in (BIASED["en"], CLEAN["zh"], [])])
    for name, function in {"detect": detect_files, "classify": classify_files, "rewrite": rewrite_files}.items():
        counts = function(str(path), tmp_path / "out.jsonl", field="body", origin=True, pack=TINY_PACK)
        assert capfd.readouterr() == ("", "")
        done = run(name, *TINY, path, "--field", "body", "--origin", status=3)
        assert (tmp_path / "out.jsonl").read_bytes() == done.stdout
        assert done.stderr.endswith(f"biasfix: {counts}\n")
        assert (counts.rows, counts.errors, counts.unresolved) == (3, 1, 1 if name == "rewrite" else 2)


def test_rewrite_files_takes_the_decoding_options(tmp_path):
    options = {"temperatures": [0], "candidates": True, "self_debias": SelfDebias(strength=1), "pack": TINY_PACK}
    counts = rewrite_files(None, tmp_path / "out", text=BIASED["en"], output_format="json", **options)
    (row,) = json.loads((tmp_path / "out").read_text())
    assert counts.statuses == {"rewritten": 1}
    assert {candidate["temperature"] for candidate in row["rewrite"]["candidates"]} == {0}


def test_swap_files(tmp_path):
    path = save(tmp_path / "in.jsonl", [{"text": text} for text in ("He ran.", "It ran.", [])])
    steps = []
    counts = swap_files(path, tmp_path / "out.csv", prefix="x_", progress=lambda *step: steps.append(step))
    assert counts == {"swapped": 1, "unchanged": 1, "error": 1}
    assert [row["x_swap_text"] for row in table_of(tmp_path / "out.csv")] == ["She ran.", "It ran.", ""]
    assert steps == [("rows", 0, 0), ("rows", 3, 3)]


@pytest.mark.parametrize(
    ("options", "error", "expected"),
    [
        ({"files": []}, UsageError, "the list is empty"),
        ({"files": "absent.txt"}, InputError, "absent.txt"),
        ({"output_format": "pdf"}, UsageError, "--format pdf"),
        ({"threshold": 2}, UsageError, "threshold 2"),
        ({"batch_size": 0}, UsageError, "--batch-size 0"),
        ({"ray_workers": 2}, UsageError, "needs a cluster"),
        ({"ray_workers": 0, "ray": "no address"}, UsageError, "from 1 up"),
        ({"temperatures": [0]}, TypeError, "'temperatures'"),
    ],
)
def test_invalid_arguments_are_refused_before_any_output(tmp_path, options, error, expected):
    with pytest.raises(error, match=expected):
        detect_files(**{"files": STORED / "journal-1.txt"} | options, output=tmp_path / "out.jsonl", pack=TINY_PACK)
    assert not list(tmp_path.iterdir())


def test_pretty_output_is_for_a_person(capfd):
    swap_files(None, "-", text="He ran.\x1b[2J", pretty=True)
    rewrite_files(None, "-", text=[BIASED["zh"], CLEAN["en"]], pretty=True, only_flagged=True, pack=TINY_PACK)
    swapped, verdict, _, old, new, confidence = capfd.readouterr().out.splitlines()
    assert swapped == r"She ran.\x1b[2J"
    assert confidence.startswith("    confidence 0.")
    assert [verdict, old, new] == [f"1   biased  {BIASED['zh']}", f"    - {BIASED['zh']}", "    + 谁都可以在家带孩子。"]


def test_the_command_restores_the_signal_handler():
    before = signal.getsignal(signal.SIGTERM)
    run("detect", *TINY, "--text", "1")
    assert signal.getsignal(signal.SIGTERM) == before


def test_shards_joined_in_order_are_the_whole(job):
    assert b"".join(run(*job[0], "--shard", f"{number}/3").stdout for number in (1, 2, 3)) == job[1]
    piped = [rows(run("detect", *TINY, "--shard", f"{number}/2", stdin="1\n2\n3\n")) for number in (1, 2)]
    assert [[row["text"] for row in part] for part in piped] == [["1", "3"], ["2"]]
    for wrong in ("0/2", "3/2", "2", "a/b"):
        assert "from 1 to N" in refused(*job[0], "--shard", wrong)


def test_shards_divide_a_folders_files(tmp_path):
    for name in "ab":
        save(tmp_path / f"in/{name}.jsonl", [{"text": "1"}])
    for number, names in ((1, "a"), (3, "a"), (2, "ab")):
        run("detect", *TINY, tmp_path / "in", "-o", f"{tmp_path}/out/", "--shard", f"{number}/3")
        assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"{name}.jsonl" for name in names]


def test_a_repeated_sentence_is_computed_once(monkeypatch):
    (pack, engine), asked = open_engine(TINY_PACK, "local", None, "int8", 32), []
    for name in ("read", "draft"):
        real = getattr(engine, name)
        monkeypatch.setattr(engine, name, lambda *args, real=real: asked.extend(args[-1]) or real(*args))
    texts = [BIASED["zh"], *[CLEAN["en"]] * 300, f"{CLEAN['en']} {BIASED['zh']}"]
    records = list(Pipeline(pack, CachingEngine(engine), None).rewrite(texts))
    assert asked and len(asked) == len(set(map(repr, asked)))
    assert records[-1] == next(biasfix.load(TINY_PACK).rewrite(texts[-1]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("name", ["in.txt", "in.csv", "in.jsonl"])
def test_a_small_files_progress_follows_its_rows(tmp_path, name, encoding):
    line = '{"text": "王医生说她下午有手术。"}\n' if name == "in.jsonl" else "王医生说她下午有手术。\n"
    (tmp_path / name).write_text(("text\n" if name == "in.csv" else "") + line * 100, encoding)
    shares = [row.progress for row in read(tmp_path / name, Source(name))]
    assert shares == pytest.approx([number / 100 for number in range(1, 101)], abs=0.03)


def test_progress_gives_a_rate_and_the_time_left(tmp_path, job):
    main, child = pty.openpty()
    shown = b""
    with subprocess.Popen(
        [*COMMAND, *job[0], "-o", tmp_path / "a"], stderr=child, env=os.environ | {"TERM": "xterm"}
    ) as p:
        while select.select([main], [], [], 0.2)[0] or p.poll() is None:
            shown += os.read(main, 65536) if select.select([main], [], [], 0)[0] else b""
    assert re.search(rb"[\d,]+ rows, [\d,.]+ a second, \d+%, \d:\d\d:\d\d left", shown)
    assert b"8000 rows: " in shown


def test_progress_in_a_log_counts_only_this_runs_rows_towards_the_rate(monkeypatch, capsys):
    monkeypatch.setattr(messages.time, "monotonic", lambda: now)
    now = 0
    with messages.step_progress(brief=True) as progress:
        progress("rows", 400, 0)
        now = 50
        progress("rows", 1000, 4000)
    assert capsys.readouterr().err == "biasfix: 1,000 rows, 12 a second, 25%, 0:04:10 left\n"


def test_the_final_count(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        jsonl({"text": text} for text in [BIASED["en"], CLEAN["en"], "", "Это русский текст.", []])
    )
    count = run("detect", *TINY, tmp_path / "a.jsonl", status=3).stderr.splitlines()[-1]
    assert count.startswith("biasfix: 5 rows: 1 biased, 1 clean, 1 empty; not judged: 1 unsupported, 1 error")
    assert "rows" not in run("detect", *TINY, tmp_path / "a.jsonl", "-q", status=3).stderr


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_dev_stdout_appends_to_the_file_that_it_is_redirected_to(tmp_path, name):
    (tmp_path / "log").write_text("before\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*COMMAND, "detect", *TINY, "--text", "1", "-o", name], stdout=log, check=True)
    before, row = (tmp_path / "log").read_text().splitlines()
    assert (before, json.loads(row)["text"]) == ("before", "1")


def test_a_private_output_stays_private(tmp_path):
    (tmp_path / "out.jsonl").touch(0o600)
    run("detect", *TINY, "--text", "1", "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").stat().st_mode & 0o777 == 0o600
