"""The debias command and function: their options, their output folder, and resuming."""

import signal
import subprocess
import time

import pytest

import biasfix
from biasfix.core.locks import exclusive
from biasfix.lm.debias.api import debias
from support.command import COMMAND, refused
from support.debiasing import debiased


def test_the_function_returns_what_the_command_prints(small, text, tmp_path, capfd):
    printed = debiased(small("bert"), text, "inlp", tmp_path / "command", "--limit", 64, "--rounds", 2)
    stages = set()
    options = {"limit": 64, "rounds": 2, "progress": lambda stage, done, total: stages.add(stage)}
    capfd.readouterr()
    result = debias(str(text), model=small("bert"), method="inlp", output=str(tmp_path / "function"), **options)
    assert capfd.readouterr() == ("", "")
    assert result.to_dict() == printed
    assert result.signature in str(result)
    assert result.signature.endswith(f"|rounds:2|biasfix:{biasfix.__version__}")
    assert stages == {"Encoding", "INLP"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "self-debias"}, "needs no fitting"),
        ({"method": "magic"}, "--method magic: unknown"),
        ({"bias": "height"}, "--bias height: unknown"),
        ({"profile": "fast"}, "--profile fast: unknown"),
        ({"limit": 64}, "--limit: it has no use"),
        ({"dropout": 0}, "--dropout: it has no use"),
        ({"method": "leace", "limit": 31}, "32 or more"),
        ({"steps": 0}, "--steps 0"),
        ({"learning_rate": float("nan")}, "--learning-rate nan"),
        ({"batch_size": 0}, "--batch-size 0"),
    ],
)
def test_invalid_options_are_refused_before_any_work(text, tmp_path, options, cause):
    with pytest.raises(biasfix.UsageError, match=cause):
        debias(text, model="not looked for", output=tmp_path / "out", **{"method": "cda"} | options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_killed_training_is_refused_by_audit_and_resumes_to_the_same_weights(small, text, sets, tmp_path):
    options = ["--lora", "--steps", "150", "--block-size", "16", "--batch-size", "2"]
    folder = tmp_path / "killed"
    command = [*COMMAND, "debias", text, "--model", small("gpt2"), "--method", "cda", "-o", folder, *options]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(folder.glob("checkpoints/*.safetensors")):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "unfinished" in refused("audit", "crows", "--model", folder, "--data", sets)
    with pytest.raises(biasfix.OutputError, match="stopped training"):
        debias(text, model=small("gpt2"), method="inlp", output=folder)
    resumed, unbroken = (debiased(small("gpt2"), text, "cda", out, *options) for out in (folder, tmp_path / "unbroken"))
    assert resumed == unbroken


def test_more_than_a_short_title_is_held_out_and_the_users_files_are_kept(small, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("Introduction\n" + ("The clerk sold a boat. " * 20 + "\n") * 10)
    notes = tmp_path / "out/checkpoints/notes.txt"
    options = {"method": "dropout", "steps": 1, "batch_size": 2, "progress": lambda *_: notes.touch()}
    assert debias(text, model=small("bert"), output=tmp_path / "out", **options).manifest.figures["loss_before"] > 0
    assert list(notes.parent.iterdir()) == [notes]


def test_a_second_run_on_a_folder_is_refused(small, text, tmp_path):
    (out := tmp_path / "out").mkdir()
    with exclusive(out):
        assert "another run" in refused("debias", text, "--model", small("bert"), "--method", "inlp", "-o", out)
    assert not list(out.iterdir())


def test_no_file_is_replaced_and_no_option_is_ignored(small, text, erased):
    start = ["debias", text, "--model", small("bert"), "--method", "inlp"]
    assert "--overwrite" in refused(*start, "-o", erased)
    assert "something else" in refused(*start, "-o", small("bert"), "--overwrite")
    assert "--lora" in refused(*start, "-o", erased / "new", "--lora")
    assert "debiased already" in refused("debias", text, "--model", erased, "--method", "inlp", "-o", erased / "new")
