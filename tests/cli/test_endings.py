"""How a run ends when its streams are closed or full, or when something fails that should not."""

import errno
import io
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import typer.core

import biasfix
from biasfix.cli import main, streams
from support.command import COMMAND, run
from support.samples import BIASED, CLEAN, ROOT
from support.tiny_pack import TINY

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, ulimit or glibc")


def with_no_reader(stream, *arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: pipe}
        return subprocess.run([*COMMAND, *arguments], stdin=subprocess.DEVNULL, **pipes)


def in_shell(line):
    return ["sh", "-c", line, "sh"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["--version"], 0),
        (["swap", "--text", "he"], 0),
        (["swap", "--text", "he", "--format", "parquet"], 0),
        (["detect", *TINY, "--check", "--text", "1"], 141),
    ],
)
def test_a_reader_that_has_gone_ends_the_run_quietly(arguments, status):
    done = with_no_reader("stdout", *arguments)
    assert (done.returncode, done.stderr) == (status, b"")


@on_linux
def test_a_pipe_that_is_named_as_the_output_may_close_too():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb"):
        assert run("swap", "--text", "he", "-o", f"/dev/fd/{writer}").stderr == ""
        run("detect", *TINY, "--check", "--text", "1", "-o", f"/dev/fd/{writer}", status=141)


@pytest.mark.parametrize("command", [["detect", *TINY], ["detect", *TINY, "--check"], ["swap"]])
@pytest.mark.parametrize("output", ["-", "out.jsonl"])
def test_any_other_broken_pipe_is_a_failure(monkeypatch, tmp_path, command, output):
    def fail(*_, **__):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr(biasfix.Pipeline, "detect", fail)
    monkeypatch.setattr("biasfix.moderation.jobs.swap.find_swaps", fail)
    monkeypatch.chdir(tmp_path)
    assert "closed its connection" in run(*command, "--text", "a", "-o", output, status=2).stderr


def test_notes_that_nobody_reads_change_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("A title\nid,text\n1,he\n")
    done = with_no_reader("stderr", "swap", tmp_path / "a.csv")
    assert done.returncode == 0 and b"she" in done.stdout
    assert with_no_reader("stderr", "swap", "--no-such-option").returncode == 2


@on_linux
@pytest.mark.parametrize(
    ("redirection", "text", "status"),
    [("2>&-", CLEAN, 0), ("2>/dev/full", CLEAN, 0), (">&- 2>&- <&-", BIASED, 1), (">/dev/full", CLEAN, 2)],
)
def test_closed_and_full_streams(redirection, text, status):
    run("detect", *TINY, "--check", "--text", text["en"], before=in_shell(f'exec "$@" {redirection}'), status=status)


@on_linux
def test_closed_input_and_a_full_disk_are_one_line():
    assert "no input" in run("swap", "-", before=in_shell('exec "$@" <&-'), status=2).stderr
    assert run("--version", before=in_shell('exec "$@" >/dev/full'), status=2).stderr.count("\n") == 1


@pytest.mark.parametrize(
    "error", [KeyError("x"), EOFError(), MemoryError(), SystemExit(0), SystemExit(1), BaseException()]
)
def test_an_unexpected_failure_is_one_line_and_no_verdict(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(biasfix.Pipeline, "detect", fail)
    done = run("detect", *TINY, "--check", "--text", "a", status=2, env={"BIASFIX_TRACEBACK": ""})
    assert done.stderr.count("biasfix: ") == 1 and "Traceback" not in done.stderr


@on_linux
@pytest.mark.parametrize("kilobytes", [40_000, 100_000, 150_000])
def test_too_little_memory_is_no_verdict(kilobytes):
    capped = in_shell(f'ulimit -v {kilobytes}; exec "$@"')
    env = {"BIASFIX_TRACEBACK": "", "OMP_NUM_THREADS": "1"}
    assert "Traceback" not in run("detect", *TINY, "--check", "--text", "a", before=capped, env=env, status=2).stderr


@on_linux
def test_a_native_librarys_exit_is_no_verdict():
    program = "import biasfix.cli, ctypes; biasfix.download = lambda _: ctypes.CDLL(None).exit(1); biasfix.cli.main()"
    assert subprocess.run([sys.executable, "-c", program, "download"], cwd=ROOT / "toolkit").returncode == 2


@pytest.mark.parametrize("code_page", ["cp936", "cp1252"])
def test_redirected_results_are_utf8_in_any_code_page(code_page):
    table = "group,label,prediction\n" + "niño,1,1\nniño,0,0\n女,1,0\n女,0,0\n" * 10
    arguments = "fairness", "-", "--input-format", "csv", "--group", "group", "--label", "label", "--json"
    done = run(*arguments, stdin=table, env={"PYTHONIOENCODING": code_page}, process=True)
    text = json.dumps(json.loads(done.stdout.decode()), ensure_ascii=False)
    assert "niño" in text and "女" in text


def test_arguments_are_not_expanded_as_on_windows(monkeypatch, capfd):
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("biasfix.cli._native_exits_fail", biasfix.cli.nullcontext)
    monkeypatch.setattr(sys, "argv", ["biasfix", "swap", "--text", "~/$HOME"])
    with pytest.raises(SystemExit):
        main()
    assert capfd.readouterr().out == "~/$HOME\n"


def test_a_closed_pipe_as_windows_reports_it(monkeypatch):
    class WindowsPipe(io.FileIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    class Results(streams._Results, WindowsPipe):
        pass

    monkeypatch.setattr(streams, "_Results", Results)
    monkeypatch.setattr("biasfix.formats.write.stream.sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    run("detect", *TINY, "--check", "--text", "1", status=141)


def test_a_full_apple_gpu_gets_the_advice_for_a_full_gpu(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)")

    monkeypatch.setattr(biasfix.Pipeline, "detect", fail)
    assert "BIASFIX_DEVICE" in run("detect", *TINY, "--text", "a", status=2).stderr
