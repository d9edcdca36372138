"""The swap command."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from biasfix.cli import options
from biasfix.cli.input_options import with_input_options
from biasfix.cli.messages import discard_output, step_progress


@with_input_options
def swap(
    files: options.Files = None,
    text: Annotated[list[str] | None, Option("--text", help="A text, in place of files. Repeatable.")] = None,
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    prefix: options.Prefix = "",
    **input_options: Any,
) -> None:
    """Exchange male and female words, in English and Chinese. It writes the format it read, and loads no model.

    Example: biasfix swap --text "He lent his bike to his wife."
    """
    from biasfix.moderation.jobs.swap import swap_files

    to_stdout = output in (None, Path("-"))
    try:
        with step_progress(brief=True, hidden=to_stdout) as progress:
            counts = swap_files(
                files,
                output or "-",
                text=text,
                **input_options,
                output_format=output_format,
                pretty=to_stdout and not output_format and sys.stdout.isatty(),
                prefix=prefix,
                progress=progress,
            )
    except BrokenPipeError:
        discard_output()
        return
    if counts["error"]:
        raise Exit(3)
