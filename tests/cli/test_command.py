"""The command as a process: in pipes, on a terminal, and offline."""

import json
import os
import pty
import select
import subprocess
import sys

import pytest

from support.command import COMMAND, refused, rows, run
from support.samples import BIASED, CLEAN, ROOT
from support.tiny_pack import TINY


def imported(*arguments):
    profile = run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, process=True).stderr
    return {line.split("|")[-1].strip() for line in profile.splitlines()}


def test_help_loads_no_model_library():
    assert run("--help").stderr == ""
    for arguments in (["--help"], ["rewrite", "--help"], ["train", "--help"]):
        assert not imported(*arguments) & {"torch", "transformers", "peft", "onnxruntime", "tokenizers", "numpy"}


def test_a_warm_start_imports_nothing_that_only_builds_graphs():
    arguments = "rewrite", *TINY, "--text", BIASED["en"]
    run(*arguments)
    assert not imported(*arguments) & {"onnx", "ml_dtypes"}


def test_the_int8_path_needs_no_torch():
    assert not imported("rewrite", "--text", BIASED["zh"]) & {"torch", "transformers"}


@pytest.mark.parametrize(
    ("command", "wrap"), [("detect", str), ("rewrite", str), ("detect", lambda t: json.dumps({"text": t}))]
)
def test_a_line_on_a_pipe_is_answered_before_the_next(command, wrap):
    with subprocess.Popen(
        [*COMMAND, command, *TINY], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for text in ("a", BIASED["en"], CLEAN["zh"]):
            process.stdin.write(f"{wrap(text)}\n".encode())
            assert select.select([process.stdout], [], [], 600)[0], "no answer while the pipe is open"
            assert process.stdout.readline().strip()
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")
def test_a_million_lines_keep_their_order_in_flat_memory(tmp_path):
    # Few lines have words, so that this tests the stream and not the model's speed.
    lines = [CLEAN["en"] if number % 5000 == 0 else str(number) for number in range(1_000_000)]
    (tmp_path / "many.txt").write_text("\n".join(lines))
    peaks = []
    with (
        (tmp_path / "many.txt").open() as given,
        subprocess.Popen([*COMMAND, "detect", *TINY], stdin=given, stdout=subprocess.PIPE) as process,
    ):
        for number, (line, answer) in enumerate(zip(lines, process.stdout, strict=True)):
            assert answer.startswith(f'{{"text": "{line}"'.encode())
            if number in (100_000, 990_000):
                with open(f"/proc/{process.pid}/statm") as memory:  # noqa: PTH123
                    peaks.append(int(memory.read().split()[1]))
    assert peaks[1] < 1.05 * peaks[0]


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "many.txt").write_text("1\n" * 100_000)
    with subprocess.Popen(
        [*COMMAND, "detect", *TINY, tmp_path / "many.txt"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as p:
        p.stdout.readline()
        p.stdout.close()
        assert p.stderr.read() == b""


def test_a_second_run_opens_no_connection():
    first = run("rewrite", stdin="\n".join(BIASED.values()))
    watched = (
        "import os, runpy, sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and os._exit(9))\n"
        f"sys.argv = ['biasfix', 'rewrite']; runpy.run_path({str(ROOT / 'cli.py')!r}, run_name='__main__')"
    )
    second = subprocess.run(
        [sys.executable, "-c", watched], input="\n".join(BIASED.values()).encode(), capture_output=True
    )
    assert (second.returncode, second.stdout) == (0, first.stdout)


def test_a_first_run_offline_says_what_to_do(tmp_path):
    env = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert "network" in refused("detect", "--text", BIASED["en"], env=env, process=True)


def test_a_damaged_cache_is_rebuilt(tmp_path):
    arguments, env = ("detect", *TINY, "--text", BIASED["zh"]), {"BIASFIX_CACHE": str(tmp_path)}
    first = rows(run(*arguments, env=env))
    for pattern in ("*.data", "*.onnx"):
        os.truncate(next(tmp_path.glob(pattern)), 100)
        assert rows(run(*arguments, env=env)) == first


def test_a_terminal_gets_words_and_colour_and_no_injected_codes():
    main, child = pty.openpty()
    arguments = ["rewrite", *TINY, "--text", BIASED["en"], "--text", "hello [red] \x1b]0;title\x07"]
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run([*COMMAND, *arguments], stdout=child, env=env, check=True)
    shown = b""
    while select.select([main], [], [], 0.5)[0]:
        shown += os.read(main, 65536)
    assert b"a gender stereotype about" in shown
    assert b"\x1b[32m    + " in shown
    assert b"hello [red] \\x1b]0;title\\x07" in shown


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["missing.txt"], "missing.txt"),
        (["--pack", "missing"], "not a pack"),
        (["--encoding", "rot13"], "--encoding"),
        (["--format", "text"], "--format"),
        (["-o", "missing/out.jsonl"], "-o missing/out.jsonl: "),
        (["--text", "a", "README.md"], "not both"),
    ],
)
def test_bad_usage(arguments, expected):
    assert expected in refused("detect", *arguments, stdin="hello\n")


def test_telemetry_is_off_before_onnxruntime_is_imported():
    program = (
        "import os, sys\n"
        "class Spy:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'onnxruntime':\n"
        "            os._exit(42 if os.environ.get('ORT_DISABLE_TELEMETRY') == '1' else 43)\n"
        "os.environ.pop('ORT_DISABLE_TELEMETRY', None)\n"
        "sys.meta_path.insert(0, Spy())\n"
        f"import biasfix; list(biasfix.load({TINY[1]!r}).detect('hello'))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT / "toolkit").returncode == 42
