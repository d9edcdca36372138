"""The command line: a thin layer over the Python interface. Model libraries load only when a command needs them."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from biasfix.cli import audit, data, judge, table_options
from biasfix.cli.calibrate import calibrate
from biasfix.cli.compare import compare
from biasfix.cli.debias import debias
from biasfix.cli.download import download
from biasfix.cli.fairness import fairness
from biasfix.cli.generate import generate
from biasfix.cli.messages import notes_on_stderr, say
from biasfix.cli.rebalance import rebalance
from biasfix.cli.report import report
from biasfix.cli.score import score
from biasfix.cli.serve import serve
from biasfix.cli.submit import submit
from biasfix.cli.swap import swap
from biasfix.cli.train import train
from biasfix.core.errors import BiasfixError
from biasfix.core.version import __version__

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
_TEXT = "For moderators, and for people with a corpus"
for _method in ("detect", "classify", "rewrite"):
    app.command(_method, help=judge.HELP[_method], rich_help_panel=_TEXT)(judge.judging(_method))
for _tool in (swap, report, calibrate, download, serve):
    app.command(rich_help_panel=_TEXT)(_tool)
_RESEARCH = "For researchers"
for _command in (train, score, submit):
    app.command(rich_help_panel=_RESEARCH)(_command)
app.add_typer(data.app, name="data", rich_help_panel=_RESEARCH)
_MODELS = "For people who study language models"
app.add_typer(audit.app, name="audit", rich_help_panel=_MODELS)
for _study in (debias, compare, generate):
    app.command(rich_help_panel=_MODELS)(_study)
for _tabular in (rebalance, fairness):
    app.command(rich_help_panel="For people who train classifiers on tables", epilog=table_options.STRATEGY_HELP)(_tabular)


def _version(asked: bool) -> None:
    if asked:
        print(f"biasfix {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find gender bias in Chinese and English text, say what kind it is, and rewrite it away."""


def main(arguments: Sequence[str] | None = None) -> None:
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with notes_on_stderr():
            app(arguments, prog_name="biasfix")
    except BiasfixError as error:
        say(str(error))
        sys.exit(2)
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # torch's, which is not imported here
            raise
        say("the GPU is out of memory; lower --batch-size, use a smaller model, or unset BIASFIX_DEVICE")
        sys.exit(2)
    except OSError as error:
        say(f"{error.filename or 'output'}: {error.strerror or error}; check the path, its permissions and free space")
        sys.exit(2)
