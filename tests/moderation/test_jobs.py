"""Long jobs: stopping, resuming, sharding, and doing nothing twice."""

import json
import os
import pty
import random
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from biasfix.cli import messages
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.pipeline import Pipeline, open_engine
from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, CLEAN, ROOT, jsonl, save, table_of, written

STORED = ROOT / "tests/stored"


def corpus(path, count):
    """Few rows have words, so that a job has many windows and still ends soon."""
    sentences = iter(row["text"] for row in written("en"))
    return save(path, [{"id": n, "text": str(n) if n % 100 else next(sentences)} for n in range(count)])


def windows(out):
    journal = out.with_name(f"{out.name}.resume")
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


@contextmanager
def started(arguments, out, more=3):
    """A job that has noted `more` lines in its journal. By the third, its first rows are surely written too."""
    goal = windows(out) + more
    with subprocess.Popen([*COMMAND, *map(str, arguments), "-o", out], stderr=subprocess.PIPE, text=True) as job:
        try:
            while windows(out) < goal:
                assert job.poll() is None, job.stderr.read()
                time.sleep(0.002)
            yield job
        finally:
            job.kill()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Its arguments, and an unbroken run's output."""
    arguments = ["detect", corpus(tmp_path_factory.mktemp("job") / "in.jsonl", 8000), "--precision", "int8"]
    return arguments, run(*arguments).stdout


def test_killed_at_twenty_random_points_and_resumed_it_equals_an_unbroken_run(tmp_path):
    arguments, chance = ["detect", corpus(tmp_path / "in.jsonl", 25_000), "--precision", "int8"], random.Random(0)
    out, journal = tmp_path / "out.csv", tmp_path / "out.csv.resume"
    for point in range(20):
        early = point % 4 == 3  # while it starts, or reads its journal
        with started([*arguments, "--resume"], out, 0 if early else chance.randint(1, 3)):
            time.sleep(chance.uniform(0, 1.2 if early else 0.03))
        assert not out.exists()
        if point % 5 == 4:  # as a power cut leaves it
            os.truncate(journal, journal.stat().st_size - chance.randint(1, 999))
    assert "resuming after" in run(*arguments, "-o", out, "--resume").stderr
    run(*arguments, "-o", tmp_path / "whole.csv")
    assert out.read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "out.csv", "whole.csv"}


@pytest.mark.parametrize(
    ("name", "stop"), [("a.xlsx", signal.SIGINT), ("a.parquet", signal.SIGTERM), ("a.json.gz", signal.SIGINT)]
)
def test_every_kind_of_file_resumes_after_an_interrupt(tmp_path, job, name, stop):
    with started(job[0], tmp_path / name) as process:
        process.send_signal(stop)
        assert re.fullmatch(r"biasfix: stopped after \d+ rows; .*--resume.*\s+", process.stderr.read())
        assert process.wait() == 130
    run(*job[0], "-o", tmp_path / name, "--resume")
    run(*job[0], "-o", tmp_path / f"whole-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


def test_a_rewrite_resumes(tmp_path):
    (tmp_path / "in.md").write_text("\n".join([f"**{BIASED['zh']}**", "```", BIASED["en"], "```", BIASED["en"], "1"]))
    arguments = ["rewrite", tmp_path / "in.md", "--batch-size", "1", "--precision", "int8"]
    with started(arguments, tmp_path / "out.md", 2):
        pass
    resumed, whole = run(*arguments, "-o", tmp_path / "out.md", "--resume"), run(*arguments)
    assert (tmp_path / "out.md").read_bytes() == whole.stdout != (tmp_path / "in.md").read_bytes()
    assert resumed.stderr.startswith("biasfix: resuming") and resumed.stderr.endswith(whole.stderr)


def test_a_full_disk_is_named_and_the_job_goes_on_once_there_is_room(tmp_path, job):
    if sys.platform != "linux" or subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    script = """mount -t tmpfs -o size=600k small "$0"
        "$@" -o "$0/out.jsonl"; [ $? = 2 ] && [ ! -e "$0/out.jsonl" ] || exit 9
        mount -t tmpfs -o remount,size=50m small "$0" && "$@" -o "$0/out.jsonl" --resume && cat "$0/out.jsonl" """
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script, tmp_path, *COMMAND, *job[0]], capture_output=True)
    assert re.match(rb".*No space left.*--resume.*\n.*resuming after", done.stderr), done.stderr
    assert done.stdout == job[1]


def test_resuming_is_refused_when_the_input_or_the_settings_changed(tmp_path):
    given, out = corpus(tmp_path / "in.jsonl", 8000), tmp_path / "out.jsonl"
    with started(["detect", given], out) as first:
        first.send_signal(signal.SIGSTOP)
        assert "another job" in refused("detect", given, "-o", out)
    kept = {path: path.read_bytes() for path in (tmp_path / "out.jsonl.resume", tmp_path / "out.jsonl.partial")}
    for change in (["--threshold", "0.9"], ["--pack", "instruct"], ["--only-flagged"], ["--shard", "1/2"]):
        assert f"{change[0]} changed" in refused("detect", given, "-o", out, "--resume", *change)
    assert "the command changed" in refused("classify", given, "-o", out, "--resume")
    given.write_text(given.read_text().replace('"7999"', '"7998"'))
    assert "the input changed" in refused("detect", given, "-o", out, "--resume")
    assert {path: path.read_bytes() for path in kept} == kept
    assert "-o" in refused("detect", given, "--resume")


def test_a_journal_of_format_1_is_resumed(tmp_path):
    head, *entries = (STORED / "journal-1.resume").read_text().splitlines(keepends=True)
    head = json.loads(head)
    del head["settings"]["--pack"]  # a release may ship new weights
    (tmp_path / "out.jsonl.resume").write_text("".join([json.dumps(head), "\n", *entries]))
    shutil.copy(STORED / "journal-1.txt", tmp_path / "in.txt")
    arguments = "rewrite", tmp_path / "in.txt", "--precision", "int8", "-o", tmp_path / "out.jsonl", "--resume"
    assert "resuming after 1 row" in run(*arguments).stderr
    assert [row["rewrite"]["text"] for row in table_of(tmp_path / "out.jsonl")] == ["谁都可以在家带孩子。", "666"]
    (tmp_path / "out.jsonl.resume").write_text('{"format": 2}\n')
    assert "upgrade" in refused(*arguments)


def test_shards_joined_in_order_are_the_whole(job):
    assert b"".join(run(*job[0], "--shard", f"{number}/3").stdout for number in (1, 2, 3)) == job[1]
    piped = [rows(run("detect", "--shard", f"{number}/2", stdin="1\n2\n3\n")) for number in (1, 2)]
    assert [[row["text"] for row in part] for part in piped] == [["1", "3"], ["2"]]
    for wrong in ("0/2", "3/2", "2", "a/b"):
        assert "from 1 to N" in refused(*job[0], "--shard", wrong)


def test_shards_share_out_a_folders_files(tmp_path):
    for name in "ab":
        save(tmp_path / f"in/{name}.jsonl", [{"text": "1"}])
    for number, names in ((1, "a"), (3, "a"), (2, "ab")):
        run("detect", tmp_path / "in", "-o", f"{tmp_path}/out/", "--shard", f"{number}/3")
        assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"{name}.jsonl" for name in names]


def test_a_repeated_sentence_is_computed_once(pipeline, monkeypatch):
    (pack, engine), asked = open_engine(None, "local", None, "int8", 32), []
    for name in ("probabilities", "draft"):
        real = getattr(engine, name)
        monkeypatch.setattr(engine, name, lambda *given, real=real: asked.extend(given[-1]) or real(*given))
    texts = [BIASED["zh"], *[CLEAN["en"]] * 300, f"{CLEAN['en']} {BIASED['zh']}"]
    found = list(Pipeline(pack, CachingEngine(engine), None).rewrite(texts))
    assert asked and len(asked) == len(set(map(repr, asked)))
    assert found[-1] == next(pipeline.rewrite(texts[-1]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("name", ["in.txt", "in.csv", "in.jsonl"])
def test_a_small_files_progress_follows_its_rows(tmp_path, name, encoding):
    line = '{"text": "王医生说她下午有手术。"}\n' if name == "in.jsonl" else "王医生说她下午有手术。\n"
    (tmp_path / name).write_text("text\n" * (name == "in.csv") + line * 100, encoding)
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


def test_the_closing_count(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        jsonl({"text": text} for text in [BIASED["en"], CLEAN["en"], "", "Это русский текст.", []])
    )
    count = run("detect", tmp_path / "a.jsonl", status=3).stderr.splitlines()[-1]
    assert count.startswith("biasfix: 5 rows: 1 biased, 1 clean, 1 empty; not judged: 1 unsupported, 1 error")
    assert "rows" not in run("detect", tmp_path / "a.jsonl", "-q", status=3).stderr


def test_a_job_that_its_input_stopped_resumes_once_that_is_mended(tmp_path):
    given, out = corpus(tmp_path / "in.jsonl", 1000), tmp_path / "out.jsonl"
    sound = given.read_text()
    given.write_text(sound + jsonl([{"text": "a" * 2**21}]))
    assert "--resume" in refused("detect", given, "-o", out)
    given.write_text(sound.replace('"text": "1"', '"text": "2"'))
    assert "changed" in refused("detect", given, "-o", out, "--resume")
    given.write_text(sound + jsonl([{"text": "1"}]))
    assert "resuming after" in run("detect", given, "-o", out, "--resume").stderr
    assert out.read_bytes() == run("detect", given).stdout


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_name_for_standard_output_adds_to_the_file_behind_it(tmp_path, name):
    (tmp_path / "log").write_text("before\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*COMMAND, "detect", "--text", "1", "-o", name], stdout=log, check=True)
    before, row = (tmp_path / "log").read_text().splitlines()
    assert (before, json.loads(row)["text"]) == ("before", "1")


def test_a_private_output_stays_private(tmp_path):
    (tmp_path / "out.jsonl").touch(0o600)
    run("detect", "--text", "1", "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").stat().st_mode & 0o777 == 0o600
