"""The report command."""

import sys
from typing import Annotated, Any

from typer import Option

from biasfix.cli import options
from biasfix.cli.input_options import with_input_options
from biasfix.cli.messages import step_progress
from biasfix.core.errors import UsageError


@with_input_options
def report(
    files: options.Files = None,
    output: options.Output = None,
    max_rows: Annotated[int, Option(min=0, help="How many flagged rows to list, highest score first.")] = 20_000,
    prefix: Annotated[str, Option(help="The --prefix that the run had.", show_default=False)] = "",
    pack: Annotated[str, Option(help="The pack whose descriptions name the categories.")] = "default",
    **input_options: Any,
) -> None:
    """Make one HTML page from the output of detect, classify or rewrite. It needs no network.

    Example: biasfix report judged.jsonl -o report.html
    """
    from biasfix.moderation.report import api

    if output is None and sys.stdout.isatty():
        raise UsageError("the page needs a file", "add -o report.html")
    with step_progress(brief=True) as progress:
        api.report(
            files, output or "-", max_rows=max_rows, prefix=prefix, pack=pack, progress=progress, **input_options
        )
