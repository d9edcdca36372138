"""The swap command."""

import sys
from collections import Counter
from contextlib import nullcontext
from typing import Annotated, Any

import typer
from typer import Option

from biasfix.cli import options
from biasfix.cli.messages import discard_output, say
from biasfix.cli.progress import row_progress
from biasfix.formats.write.escapes import printable

_ERRORS_SHOWN = 20


def swap(
    files: options.Files = None,
    text: Annotated[list[str] | None, Option("--text", help="A text, in place of files. Repeatable.")] = None,
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    prefix: options.Prefix = "",
) -> None:
    """Exchange male and female words, in English and Chinese. It writes the format it read, and loads no model.

    Example: biasfix swap --text "He lent his bike to his wife."
    """
    from biasfix.formats.read.inputs import Inputs
    from biasfix.formats.write.added import AddedFields
    from biasfix.formats.write.outputs import write_rows
    from biasfix.moderation.columns import REWRITE_COLUMNS
    from biasfix.moderation.jobs.swap import swap_row

    given = Inputs(files, text, field, encoding, input_format, sheet, separator)
    outputs = write_rows(given, output, AddedFields({"swap": REWRITE_COLUMNS}, prefix, allows_text=True), output_format)
    output = outputs.targets[0].path
    pretty = not (output or output_format) and sys.stdout.isatty()
    left = Counter[str]()
    given.validate_files()
    try:
        with outputs if not pretty else nullcontext(), row_progress(output is not None) as advance:
            for rows in given.batches(given.rows(), 256):
                for row in rows:
                    result = swap_row(row)
                    if pretty:
                        print(_shown(row.text or "", result["edits"]))
                    else:
                        if reason := outputs.encoding_problem(row, "".join(edit["new"] for edit in result["edits"])):
                            result = {"status": "error", "text": row.text, "edits": [], "reason": reason}
                        outputs.write(row, {"swap": result}, result["text"])
                    left[result["status"]] += 1
                    if result["status"] == "error" and left["error"] <= _ERRORS_SHOWN:
                        say(f"{row.place}: {result['reason']}")
                if not pretty:
                    outputs.flush()
                advance(len(rows), rows[-1].progress)
    except BrokenPipeError:
        discard_output()
        return
    if foreign := left["partial"] + left["skipped"]:
        say(f"{foreign} of {left.total()} rows had text in another language, which was left as it was")
    if left["error"]:
        raise typer.Exit(3)


def _shown(text: str, edits: list[dict[str, Any]]) -> str:
    parts, position = [], 0
    for edit in edits:
        parts += [printable(text[position : edit["start"]]), typer.style(edit["new"], bold=True)]
        position = edit["end"]
    return "".join([*parts, printable(text[position:])])
