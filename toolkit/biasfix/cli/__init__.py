"""The command line: a thin layer over the Python interface. Model libraries load only when a command needs them."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from biasfix.cli import audit, judge, language_models, research, tables, text
from biasfix.cli.messages import notes_on_stderr, say
from biasfix.core.errors import BiasfixError
from biasfix.core.version import __version__

_TEXT = "For moderators, and for people with a corpus"
_RESEARCH = "For researchers"
_MODELS = "For people who study language models"
_TABLES = "For people who train classifiers on tables"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
for _panel, _commands in (
    (_TEXT, (judge.detect, judge.classify, judge.rewrite)),
    (_TEXT, (text.swap, text.report, text.calibrate, text.download, text.serve)),
    (_RESEARCH, (research.train, research.score, research.submit)),
    (_MODELS, (language_models.debias, language_models.compare, language_models.generate)),
    (_TABLES, (tables.rebalance, tables.fairness)),
):
    for _command in _commands:
        app.command(rich_help_panel=_panel, epilog=tables.STRATEGY_HELP if _panel == _TABLES else None)(_command)
_data = typer.Typer(no_args_is_help=True, help="Download public data sets for training, scoring and audits.")
_data.command()(research.fetch)
app.add_typer(_data, name="data", rich_help_panel=_RESEARCH)
app.add_typer(audit.app, name="audit", rich_help_panel=_MODELS)


def _version(requested: bool) -> None:
    if requested:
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
