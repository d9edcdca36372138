"""Stopping a job, and resuming it from its journal."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager

import pytest

from biasfix import StoredFileError
from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.moderation.jobs.api import detect_files, rewrite_files
from biasfix.moderation.jobs.journal import file_hash
from support.command import COMMAND, refused, run
from support.formats import book
from support.jobs import corpus
from support.samples import BIASED, STORED, jsonl, table_of
from support.tiny_pack import TINY, TINY_PACK


def journal_lines(out):
    journal = out.with_name(f"{out.name}.resume")
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


@contextmanager
def started(arguments, out, more=3):
    """A job that has added `more` lines to its journal. By the third, its first rows are surely written too."""
    goal = journal_lines(out) + more
    with subprocess.Popen([*COMMAND, *map(str, arguments), "-o", out], stderr=subprocess.PIPE, text=True) as job:
        try:
            while journal_lines(out) < goal:
                assert job.poll() is None, job.stderr.read()
                time.sleep(0.002)
            yield job
        finally:
            job.kill()


def interrupt(stage, done, total):
    """A progress callback that presses Ctrl-C after the first batch."""
    if done:
        raise KeyboardInterrupt


@pytest.mark.slow
def test_a_job_that_is_killed_twenty_times_ends_with_the_same_output(tmp_path):
    arguments, rng = ["detect", corpus(tmp_path / "in.jsonl", 25_000), "--precision", "int8"], random.Random(0)
    out, journal = tmp_path / "out.csv", tmp_path / "out.csv.resume"
    for point in range(20):
        early = point % 4 == 3  # while it starts, or reads its journal
        with started([*arguments, "--resume"], out, 0 if early else rng.randint(1, 3)):
            time.sleep(rng.uniform(0, 1.2 if early else 0.03))
        assert not out.exists()
        if point % 5 == 4:  # as a power cut leaves it
            os.truncate(journal, journal.stat().st_size - rng.randint(1, 999))
    assert "resuming after" in run(*arguments, "-o", out, "--resume").stderr
    run(*arguments, "-o", tmp_path / "whole.csv")
    assert out.read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "out.csv", "whole.csv"}


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.json.gz", "a.csv"])
def test_every_kind_of_file_resumes(tmp_path, name):
    path = corpus(tmp_path / "in.jsonl", 300)
    with pytest.raises(KeyboardInterrupt):
        detect_files(path, tmp_path / name, pack=TINY_PACK, progress=interrupt)
    assert not (tmp_path / name).exists()
    assert "resuming after 256 rows" in run("detect", *TINY, path, "-o", tmp_path / name, "--resume").stderr
    detect_files(path, tmp_path / f"whole-{name}", pack=TINY_PACK)
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stop"), [("a.xlsx", signal.SIGINT), ("a.parquet", signal.SIGTERM), ("a.json.gz", signal.SIGINT)]
)
def test_a_job_resumes_after_a_signal(tmp_path, job, name, stop):
    with started(job[0], tmp_path / name) as process:
        process.send_signal(stop)
        assert re.fullmatch(r"biasfix: stopped after \d+ rows; .*--resume.*\s+", process.stderr.read())
        assert process.wait() == 130
    run(*job[0], "-o", tmp_path / name, "--resume")
    run(*job[0], "-o", tmp_path / f"whole-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_job_goes_on_once_there_is_room(tmp_path, job):
    if sys.platform != "linux" or subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    script = """mount -t tmpfs -o size=600k small "$0"
        "$@" -o "$0/out.jsonl"; [ $? = 2 ] && [ ! -e "$0/out.jsonl" ] || exit 9
        mount -t tmpfs -o remount,size=50m small "$0" && "$@" -o "$0/out.jsonl" --resume && cat "$0/out.jsonl" """
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script, tmp_path, *COMMAND, *job[0]], capture_output=True)
    assert re.match(rb".*No space left.*--resume.*\n.*resuming after", done.stderr), done.stderr
    assert done.stdout == job[1]


def test_a_rewrite_resumes(tmp_path):
    path, out = tmp_path / "in.md", tmp_path / "out.md"
    path.write_text("\n".join([f"**{BIASED['zh']}**", "```", BIASED["en"], "```", BIASED["en"], "1"]))
    with pytest.raises(KeyboardInterrupt):
        rewrite_files(path, out, pack=TINY_PACK, batch_size=2, progress=interrupt)
    resumed, whole = run("rewrite", *TINY, path, "-o", out, "--resume"), run("rewrite", *TINY, path)
    assert out.read_bytes() == whole.stdout != path.read_bytes()
    assert resumed.stderr.startswith("biasfix: resuming") and resumed.stderr.endswith(whole.stderr)


@pytest.mark.slow
def test_a_killed_rewrite_resumes(tmp_path):
    path, out = tmp_path / "in.md", tmp_path / "out.md"
    path.write_text("".join(f"**{BIASED['zh']}** {number}\n{BIASED['en']}\n" for number in range(2000)))
    arguments = ["rewrite", *TINY, path, "--batch-size", 2]
    with started(arguments, out):
        pass
    assert run(*arguments, "-o", out, "--resume").stderr.startswith("biasfix: resuming")
    assert out.read_bytes() == run(*arguments).stdout != path.read_bytes()


def test_resuming_is_refused_when_the_input_or_the_settings_changed(tmp_path):
    path, out = corpus(tmp_path / "in.jsonl", 1000), tmp_path / "out.jsonl"
    arguments = [path, *TINY, "-o", out, "--resume"]

    def start_a_second_job(stage, done, total):
        assert "another run is writing" in refused("detect", *arguments, process=True)
        interrupt(stage, done, total)

    with pytest.raises(KeyboardInterrupt):
        detect_files(path, out, pack=TINY_PACK, progress=start_a_second_job)
    kept = {file: file.read_bytes() for file in (tmp_path / "out.jsonl.resume", tmp_path / "out.jsonl.partial")}
    for change in (["--threshold", "0.9"], ["--pack", "instruct"], ["--only-flagged"], ["--shard", "1/2"]):
        assert f"{change[0]} changed" in refused("detect", *arguments, *change)
    assert "the command changed" in refused("classify", *arguments)
    path.write_text(path.read_text().replace('"999"', '"998"'))
    with pytest.raises(StoredFileError, match="the input changed"):
        detect_files(path, out, pack=TINY_PACK, resume=True)
    assert {file: file.read_bytes() for file in kept} == kept
    assert "only output to a file or a folder can be resumed; add -o" in refused("detect", path, "--resume")


def test_a_journal_is_written_in_format_1(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        rewrite_files(STORED / "journal-1.txt", tmp_path / "out", pack=TINY_PACK, batch_size=1, progress=interrupt)
    paths = tmp_path / "out.resume", STORED / "journal-1.resume"
    (header, entry), (old_header, old_entry) = (map(json.loads, path.read_text().splitlines()) for path in paths)
    old_header["settings"]["--pack"] = header["settings"]["--pack"]
    old_header["settings"]["--paragraphs"] = None  # a setting that the header lacks is not compared
    old_header["settings"]["--min-confidence"] = MIN_CONFIDENCE
    assert header == old_header
    assert entry[1]["texts"] == old_entry[1]["texts"]
    assert entry[1]["records"][0]["rewrite"].items() > old_entry[1]["records"][0]["rewrite"].items()


@pytest.mark.parametrize("input_was_fixed", [False, True])
def test_a_journal_of_format_1_is_resumed(tmp_path, input_was_fixed):
    head, *entries = (STORED / "journal-1.resume").read_text().splitlines(keepends=True)
    head = json.loads(head)
    del head["settings"]["--pack"]  # a release may ship new weights
    shutil.copy(STORED / "journal-1.txt", tmp_path / "in.txt")
    if input_was_fixed:  # release 0.1.0 renamed the key when a fault in the input stopped the job
        head["settings"]["old input"] = head["settings"].pop("the input")
        (tmp_path / "in.txt").write_text(f"{BIASED['zh']}\n666\r\n")
    (tmp_path / "out.jsonl.resume").write_text("".join([json.dumps(head), "\n", *entries]))
    arguments = "rewrite", *TINY, tmp_path / "in.txt", "-o", tmp_path / "out.jsonl", "--resume"
    assert "resuming after 1 row" in run(*arguments).stderr
    assert [row["rewrite"]["text"] for row in table_of(tmp_path / "out.jsonl")] == ["谁都可以在家带孩子。", "666"]
    (tmp_path / "out.jsonl.resume").write_text('{"format": 2}\n')
    assert "upgrade" in refused(*arguments)


def test_a_job_begun_with_an_earlier_default_pack_resumes_with_the_present_one_and_no_other(tmp_path):
    shutil.copy(STORED / "journal-1.resume", tmp_path / "out.jsonl.resume")
    arguments = "rewrite", STORED / "journal-1.txt", "-o", tmp_path / "out.jsonl", "--resume"
    assert "--pack changed" in refused(*arguments, *TINY)
    assert "keep the results of release 0.1.0" in run(*arguments).stderr
    assert [row["bias"]["score"] for row in table_of(tmp_path / "out.jsonl")] == [0.9442, None]


def first_release_journal(path, batches, shard=None):
    """Store a job that read these batches of texts and flagged them all. Return the command that resumes it."""
    head, (_, entry) = map(json.loads, (STORED / "journal-1.resume").read_text().splitlines())
    del head["settings"]["--pack"]
    head["settings"] |= {"the input": [file_hash(path)], "--shard": shard}
    lines = [json.dumps(head)]
    for texts in batches:
        line = json.dumps({"texts": zlib.crc32(json.dumps(texts).encode()), "records": entry["records"] * len(texts)})
        lines.append(f"[{zlib.crc32(line.encode())},{line}]")
    path.with_name("out.jsonl.resume").write_text("\n".join(lines) + "\n")
    return "rewrite", *TINY, path, "-o", path.with_name("out.jsonl"), "--resume"


def are_from_the_journal(folder):
    return [row["bias"].get("score") == 0.9442 for row in table_of(folder / "out.jsonl")]


@pytest.mark.parametrize("options", [[], ["--no-paragraphs"]])
def test_a_job_from_the_first_release_still_skips_empty_records(tmp_path, options):
    (path := tmp_path / "a.csv").write_text("id,text\n1,11\n,\n,\n,\n2,22\n3,33\n4,44\n")
    run(*first_release_journal(path, [["11", "22"]]), *options)
    assert are_from_the_journal(tmp_path) == [True, True, False, False]
    run(*first_release_journal(path, [["33"]], shard=[2, 2]), "--shard", "2/2", *options)
    assert [row["id"] for row in table_of(tmp_path / "out.jsonl")] == ["3", "4"]


@pytest.mark.parametrize(
    ("name", "content", "old_text", "options"),
    [
        ("a.jsonl", b'{"text": "1", "text": "2"}\n{"text": "3"}\n', "2", []),
        ("a.txt", "女士\n3\n".encode("gbk"), None, []),
        ("a.txt", "女士\n3\n".encode("gbk"), None, ["--encoding", "gbk"]),
        ("a.csv", b"text,swap_status,swap_edits\n'=1,,\n3,,\n", "'=1", []),
    ],
)
def test_only_a_batch_that_is_now_read_differently_is_done_again(tmp_path, name, content, old_text, options):
    (path := tmp_path / name).write_bytes(content)
    run(*first_release_journal(path, [[old_text], ["3"]]), *options, status=3 if name == "a.jsonl" else 0)
    assert are_from_the_journal(tmp_path) == [False, True]


def test_a_job_from_the_first_release_takes_the_field_that_its_table_now_needs(tmp_path):
    (path := tmp_path / "a.csv").write_text("Posts,May\nid,text\n1,11\n2,22\n")
    run(*first_release_journal(path, [["11"]]), "--field", "text")
    assert are_from_the_journal(tmp_path) == [True, False]


def test_stored_offsets_are_not_used_after_an_emoji_in_a_sheet(tmp_path):
    path = book(tmp_path / "a.xlsx", Posts=[["text"], ["_xD83D__xDE00_ 1"], ["3"]])
    run(*first_release_journal(path, [["\ud83d\ude00 1"], ["3"]]))
    assert are_from_the_journal(tmp_path) == [False, True]


def test_a_job_that_stopped_at_a_bad_row_resumes_once_the_row_is_fixed(tmp_path):
    path, out = corpus(tmp_path / "in.jsonl", 1000), tmp_path / "out.jsonl"
    valid = path.read_text()
    path.write_text(valid + jsonl([{"text": "a" * 2**21}]))
    assert "--resume" in refused("detect", *TINY, path, "-o", out)
    path.write_text(valid.replace('"text": "1"', '"text": "2"'))
    assert "changed" in refused("detect", *TINY, path, "-o", out, "--resume")
    path.write_text(valid + jsonl([{"text": "1"}]))
    assert "resuming after" in run("detect", *TINY, path, "-o", out, "--resume").stderr
    assert out.read_bytes() == run("detect", *TINY, path).stdout
