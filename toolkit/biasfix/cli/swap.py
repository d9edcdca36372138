"""The swap command."""

from collections import Counter
from typing import Annotated

import typer
from typer import Option

from biasfix.cli import options
from biasfix.cli.messages import discard_output, say
from biasfix.cli.progress import row_progress
from biasfix.core.records import Bias, Edit, Record, Rewrite
from biasfix.formats.read.rows import Row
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
    from biasfix.formats.read.opening import STDIN
    from biasfix.formats.write.columns import OutputOptions
    from biasfix.formats.write.outputs import Outputs, target

    given, output = (
        Inputs(files, text, field, encoding, input_format, sheet, separator),
        None if output == STDIN else output,
    )
    wishes, left = OutputOptions(prefix, rewriting=True, swapping=True), Counter[str]()
    targets = [target(output, output_format, wishes, given.paths)]
    outputs = Outputs(targets, given.sources, wishes, {}, given.field_names, given.paths)
    given.validate_files()
    try:
        with outputs.opened(), row_progress(output is not None) as advance:
            for rows in given.batches(given.rows(), 256):
                for row in rows:
                    made = outputs.write(row, _swapped(row), not outputs.for_people).rewrite
                    assert made
                    if outputs.for_people:
                        print(_shown(row.text or "", made.edits))
                    left[made.status] += 1
                    if made.status == "failed" and left["failed"] <= _ERRORS_SHOWN:
                        say(f"{row.place}: {made.reason}")
                outputs.flush()
                advance(len(rows), rows[-1].progress)
    except BrokenPipeError:
        discard_output()
        return
    if foreign := left["partial"] + left["skipped"]:
        say(f"{foreign} of {left.total()} rows had text in another language, which was left as it was")
    if left["failed"]:
        raise typer.Exit(3)


def _swapped(row: Row) -> Record:
    """In the shape of a rewrite, which is what the writers take."""
    from biasfix.text.swap.swap import find_swaps
    from biasfix.text.swap.words import applied

    swaps = find_swaps(row.text or "", row.open_block)
    edits = [Edit(start=each.start, end=each.end, new=each.new) for each in swaps.swaps]
    text = row.text and applied(row.text, swaps.swaps)
    if row.problem:
        made = Rewrite(status="failed", text=row.text, reason=row.problem)
    elif swaps.has_other_language:
        reason = "a sentence is neither English nor Chinese"
        made = Rewrite(status="partial" if edits else "skipped", text=text, edits=edits, reason=reason)
    else:
        made = Rewrite(status="rewritten" if edits else "unchanged", text=text, edits=edits)
    return Record(text=row.text, bias=Bias(status="empty"), rewrite=made)


def _shown(text: str, edits: list[Edit]) -> str:
    parts, position = [], 0
    for edit in edits:
        parts += [printable(text[position : edit.start]), typer.style(edit.new, bold=True)]
        position = edit.end
    return "".join([*parts, printable(text[position:])])
