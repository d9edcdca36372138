"""The run script, and the wheel as a user installs it: with no extras, and the newest dependencies."""

import os
import shutil
import subprocess
import sys

import pytest

import biasfix
from support.command import run
from support.samples import BIASED, ROOT, save, written
from support.tables import ROLES, leaky, write
from support.tiny_pack import TINY


def test_the_run_script_refuses_an_old_python(tmp_path):
    shutil.copy(ROOT / "run", tmp_path)
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    (tmp_path / "python3").write_text("#!/bin/sh\nexit 1\n")  # as an old Python answers the version check
    (tmp_path / "python3").chmod(0o755)
    done = subprocess.run([tmp_path / "run", "biasfix"], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Python 3.11 or later" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    """Runs a program of a new environment that has the wheel alone, away from the checkout."""
    folder = tmp_path_factory.mktemp("core")
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run_there(program, *arguments):
        command = [folder / "venv/bin" / program, *arguments]
        return subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    done = run_there("pip", "install", "--no-compile", next(folder.glob("*.whl")))
    assert done.returncode == 0, done.stderr
    run_there.size = sum(path.stat().st_size for path in folder.glob("venv/lib/**/*") if path.is_file())
    run_there.weights = sum(path.stat().st_size for path in folder.glob("venv/lib/**/_shipped/**/*.safetensors"))
    yield run_there
    shutil.rmtree(folder)


@pytest.mark.slow
class TestTheCoreAlone:
    def test_it_is_small_and_has_no_torch(self, core):
        assert core("python", "-c", "import torch").returncode == 1
        assert 0 < core.weights < 60e6
        assert core.size - core.weights < 660e6  # in a clone, the weights are not copied among the packages

    def test_it_rewrites_both_languages(self, core):
        arguments = "rewrite", "--format", "text", "--text", BIASED["zh"], "--text", BIASED["en"]
        done = core("biasfix", *arguments)
        assert done.stdout == run(*arguments).stdout.decode(), done.stderr
        assert len(set(done.stdout.splitlines()) - set(BIASED.values())) == 2

    def test_the_other_core_commands_run(self, core, tmp_path):
        rows = save(tmp_path / "rows.jsonl", written("en")[:200])
        table = write(tmp_path / "table.csv", leaky(speakers=20, rows_each=20))
        for arguments in (
            ["detect", *TINY, rows, "-o", tmp_path / "judged.xlsx"],
            ["report", tmp_path / "judged.xlsx", "-o", tmp_path / "report.html"],
            ["calibrate", *TINY, rows, "-o", tmp_path / "policy.json"],
            ["score", tmp_path / "judged.xlsx", "--gold", rows],
            ["swap", "--text", BIASED["zh"]],
            ["serve", "--dry-run"],
            ["download"],
            ["rebalance", table, *ROLES, "--strategy", "equal-cells", "-o", tmp_path / "balanced.csv"],
            ["fairness", table, *ROLES, "--strategy", "equal-cells", "--trees", "5"],
        ):
            done = core("biasfix", *arguments)
            assert done.returncode == 0, (arguments, done.stderr)

    @pytest.mark.parametrize(
        ("extra", "command"),
        [
            ("torch", "detect --precision float32 --text hello"),
            ("torch", "train rows.jsonl -o pack"),
            ("torch", "audit crows --model model"),
            ("torch", "audit names --model model"),
            ("torch", "audit occupations --model model"),
            ("torch", "debias - --method inlp --model model -o debiased"),
            ("torch", "compare model debiased"),
            ("torch", "generate --text hello"),
            ("ray", "detect --ray local --text hello"),
            ("chat", "rewrite --engine chat --url 127.0.0.1:1 --model large --text hello"),
            ("vllm", "serve"),
        ],
    )
    def test_a_command_that_lacks_an_extra_says_how_to_install_it(self, core, extra, command):
        done = core("biasfix", *command.split())
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert f'pip install ".[{extra}]"' in done.stderr

    def test_every_public_name_imports_or_names_its_extra(self, core):
        program = (
            "import biasfix, pydoc; from biasfix import *; pydoc.render_doc(biasfix)\n"
            f"for name in {biasfix.__all__}:\n"
            "    try: getattr(biasfix, name)\n"
            "    except biasfix.MissingExtraError: print(name)"
        )
        done = core("python", "-c", program)
        assert (done.returncode, done.stdout.split()) == (0, ["SelfDebiasLogitsProcessor", "load_model"]), done.stderr
