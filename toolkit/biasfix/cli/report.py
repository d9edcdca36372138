"""The report command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from biasfix.cli import options
from biasfix.cli.messages import say
from biasfix.core.errors import BiasfixError


def report(
    files: options.Files = None,
    output: options.Output = None,
    max_rows: Annotated[int, Option(min=0, help="Flagged rows to list, from the highest score down.")] = 20_000,
    prefix: Annotated[str, Option(help="The --prefix that the run had.", show_default=False)] = "",
    pack: Annotated[str, Option(help="The pack whose words name the categories.")] = "default",
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Make one HTML page from the output of detect, classify or rewrite. It needs no network.

    Example: biasfix report judged.jsonl -o report.html
    """
    from biasfix.cli.progress import row_progress
    from biasfix.formats.read.inputs import Inputs
    from biasfix.formats.write.destination import destination
    from biasfix.moderation.packs.pack import Pack
    from biasfix.moderation.report.page import page
    from biasfix.moderation.report.stored import stored
    from biasfix.moderation.report.summary import Summary

    if output is None and sys.stdout.isatty():
        raise BiasfixError("the page needs a file; add -o report.html")
    given = Inputs(files, None, field, encoding, input_format, sheet, separator)
    labels = {code: label.description for code, label in Pack.open(pack).manifest.labels.items()}
    summary = Summary(max_rows)
    with destination(None if output == Path("-") else output, given.paths) as out, row_progress(True) as advance:
        for rows in given.batches(given.rows(), 1000):
            for row in rows:
                summary.add(stored(row, prefix))
            advance(len(rows), rows[-1].progress)
        out.write(page(summary, labels, [source.name for source in given.sources]).encode(errors="backslashreplace"))
    if summary.flagged > max_rows:
        say(f"the page counts all rows, and lists {max_rows} of the {summary.flagged} flagged; see --max-rows")
