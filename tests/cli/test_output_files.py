"""What holds for the output file of every command: one lock, all or nothing, and the old file's permissions."""

import os
import stat
from pathlib import Path

import pytest

import biasfix
from biasfix import OutputError
from biasfix.core.locks import checkpoint_folder, exclusive
from support.command import refused, run
from support.samples import BIASED, CLEAN, save
from support.tiny_pack import TINY, TINY_PACK

TABLE = ["rows.jsonl", "--group", "group", "--label", "biased"]
SUBMIT = ["--detection", "rows.jsonl", "--mitigation", "rows.jsonl", "--team", "a"]
COMMANDS = {
    "detect": (["rows.jsonl", *TINY], "out.csv"),
    "swap": (["rows.jsonl"], "out.xlsx"),
    "report": (["judged.jsonl"], "out.html"),
    "calibrate": (["rows.jsonl", *TINY], "out.json"),
    "submit": ([*SUBMIT, *TINY], "out.zip"),
    "rebalance": ([*TABLE, "--strategy", "baseline"], "out.parquet"),
    "fairness": ([*TABLE, "--prediction", "guess"], "out.svg"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [
        {"text": text, "ori_sentence": text, "biased": text == BIASED["zh"], "guess": True, "group": group}
        for text in (BIASED["zh"], CLEAN["zh"])
        for group in ("male", "female")
    ]
    save(tmp_path / "rows.jsonl", records)
    save(tmp_path / "judged.jsonl", [{"text": "", "bias": {"status": "empty", "spans": []}}])


@pytest.fixture(params=COMMANDS)
def command(request):
    """A command's arguments, and its output, which holds an earlier result."""
    arguments, name = COMMANDS[request.param]
    Path(name).write_text('{"format": 1}')
    return [request.param, *arguments, "-o", name], Path(name)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_a_second_run_on_an_output_is_refused_even_through_a_link(command):
    arguments, output = command
    Path("link").symlink_to(output)
    with exclusive("link"):
        before = files()
        assert f"another run is writing {output}" in refused(*arguments)
        assert files() == before


def test_a_running_swap_holds_the_lock():
    messages = []

    def start_another(*_):
        messages.append(refused("swap", "--text", "He ran.", "-o", "out.jsonl"))

    biasfix.swap_files("rows.jsonl", "out.jsonl", progress=start_another)
    assert "another run is writing" in messages[0]
    assert len(Path("out.jsonl").read_bytes().splitlines()) == 4


def test_a_folder_and_each_file_in_it_are_locked():
    (out := Path("out")).mkdir()
    arguments = "detect", *TINY, "judged.jsonl", "rows.jsonl", "-o", out
    for held in (out, out / "rows.jsonl"):
        with exclusive(held):
            assert f"another run is writing {held};" in refused(*arguments)
    with checkpoint_folder(out), pytest.raises(OutputError, match="another run"):
        biasfix.load(TINY_PACK).export(out)


def test_an_output_keeps_its_mode_its_link_and_its_neighbours(command):
    arguments, output = command
    target = output.rename("target")
    output.symlink_to(target)
    target.chmod(0o640)
    Path(f"{output}.lock").write_text("another program's")
    before = files()
    run(*arguments)
    assert files().keys() == before.keys()
    assert output.is_symlink() and mode(target) == 0o640 and target.read_bytes() != before[target]


def test_no_scratch_file_is_more_open_than_the_output(command, monkeypatch):
    arguments, output = command
    output.chmod(0o600)
    before, modes = files(), []
    monkeypatch.setattr(
        os, "fsync", lambda _: modes.extend(mode(path) for path in files().keys() - before if path.stat().st_size)
    )
    run(*arguments)
    assert set(modes) == {0o600}


@pytest.mark.parametrize("step", ["open", "replace"])
def test_an_output_that_is_open_in_excel_is_named_and_kept(command, monkeypatch, step):
    """Windows refuses to open such a file for writing, and to replace it. Excel may open it during the run."""
    arguments, output = command
    original = getattr(Path, step)

    def as_on_windows(path, *values, **options):
        if (path, *values) == (output, "r+b") or values == (output,):
            raise PermissionError(13, "Permission denied")
        return original(path, *values, **options)

    before = files()
    monkeypatch.setattr(Path, step, as_on_windows)
    message = run(*arguments, status=2).stderr.splitlines()[-1]
    assert f"{output}: it is in use, or read-only; close it" in message
    assert output.read_bytes() == before[output]
    assert step == "replace" or files() == before  # no work was done


def test_an_export_that_fails_replaces_no_file():
    pipeline = biasfix.load(TINY_PACK)
    Path("out").mkdir()
    Path("out/rewriter").write_text("in the way of the last adapter")
    before = files()
    with pytest.raises(FileExistsError):
        pipeline.export("out")
    assert files() == before
