"""The function behind the report command."""

from pathlib import Path
from typing import Unpack

from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, log, no_progress
from biasfix.formats.arguments import Files, InputOptions, open_inputs
from biasfix.formats.progress import RowCounter
from biasfix.formats.write.destination import destination
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.report.page import render_page
from biasfix.moderation.report.rows import JudgedRow
from biasfix.moderation.report.summary import ReportSummary


def report(
    files: Files,
    output: StrPath,
    *,
    max_rows: int = 20_000,
    prefix: str = "",
    pack: StrPath = "default",
    progress: Progress = no_progress,
    **input_options: Unpack[InputOptions],
) -> ReportSummary:
    """Write one HTML page about the output of detect, classify or rewrite, and return the page's counts.

    The page lists the `max_rows` flagged rows with the highest scores. `prefix` and `field` must be those of the run.
    """
    if max_rows < 0:
        raise UsageError(f"--max-rows {max_rows}: out of range", "pass 0 or more")
    inputs = open_inputs(files, **input_options)
    descriptions = {code: label.description for code, label in Pack.open(pack).manifest.labels.items()}
    summary = ReportSummary(max_rows)
    advance = RowCounter(progress)
    with destination(Path(output), inputs.paths) as out:
        for rows in inputs.batches(inputs.rows(), size=1000):
            for row in rows:
                summary.add(JudgedRow(row, prefix))
            advance(rows)
        page = render_page(summary, descriptions, [source.name for source in inputs.sources])
        out.write(page.encode(errors="backslashreplace"))
    if summary.flagged > max_rows:
        log.warning(
            "the page counts all rows, and lists %d of the %d flagged; see --max-rows", max_rows, summary.flagged
        )
    return summary
