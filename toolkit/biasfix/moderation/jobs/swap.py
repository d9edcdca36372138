"""The function behind the swap command."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Unpack

from biasfix.core.arguments import public_function
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, log, no_progress
from biasfix.core.records import Edit
from biasfix.formats.arguments import DocumentOptions, Files, open_inputs
from biasfix.formats.progress import RowCounter
from biasfix.formats.read.rows import Row
from biasfix.formats.write.added import AddedFields
from biasfix.formats.write.outputs import write_rows
from biasfix.moderation.columns import REWRITE_COLUMNS
from biasfix.moderation.jobs.counts import MAX_ERRORS_SHOWN
from biasfix.moderation.jobs.terminal import Terminal
from biasfix.text.edits import apply_edits
from biasfix.text.swap.swap import find_swaps

_BEST_FIRST = ("unchanged", "swapped", "skipped", "partial", "error")  # a row is counted under its worst text


@public_function
def swap_files(
    files: Files,
    output: StrPath,
    *,
    text: str | Sequence[str] | None = None,
    output_format: str | None = None,
    prefix: str = "",
    pretty: bool = False,
    progress: Progress = no_progress,
    **input_options: Unpack[DocumentOptions],
) -> Counter[str]:
    """Exchange male and female words in every row of `files`, write the rows to `output`, and count them by status.

    The output "-" is standard output. There, `pretty` shows the texts for a person to read, with the new words in bold.
    """
    output = os.fspath(output)
    inputs = open_inputs(files, text, several_fields=True, **input_options)
    # An earlier swap is refused like any other clash, since it may be the very text being swapped.
    groups = [f"{name}_swap" for name in inputs.text_fields] if len(inputs.text_fields) > 1 else ["swap"]
    fields = AddedFields(dict.fromkeys(groups, REWRITE_COLUMNS), prefix, allows_text=len(groups) == 1)
    outputs = write_rows(inputs, output, fields, output_format)
    terminal = Terminal({}, show_names=False) if pretty and output == "-" else None
    inputs.validate_files()
    inputs.check_wrapping(refuse=False)
    counts = Counter[str]()
    with nullcontext() if terminal else outputs:
        advance = RowCounter(progress)
        for rows in inputs.batches(inputs.rows(), size=256):
            for row in rows:
                swaps = list(map(_swap_row, row.parts))
                for index, (part, swap) in enumerate(zip(row.parts, swaps, strict=True)):
                    if terminal:
                        terminal.write_swap(part.text or "", [Edit(**edit) for edit in swap["edits"]])
                    elif reason := outputs.encoding_problem(row, "".join(edit["new"] for edit in swap["edits"])):
                        swaps[index] = _error(part, reason)
                swap = max(swaps, key=lambda swap: _BEST_FIRST.index(swap["status"]))
                if not terminal:
                    outputs.write(row, dict(zip(groups, swaps, strict=True)), swap["text"])
                counts[swap["status"]] += 1
                if swap["status"] == "error" and counts["error"] <= MAX_ERRORS_SHOWN:
                    log.error("%s: %s", row.place, swap["reason"])
            outputs.flush()
            advance(rows)
    if foreign := counts["partial"] + counts["skipped"]:
        log.warning("%d of %d rows had text in another language, which was left as it was", foreign, counts.total())
    return counts


def _swap_row(row: Row) -> dict[str, Any]:
    if row.problem:
        return _error(row, row.problem)
    result = find_swaps(row.text or "", row.open_block)
    edits = [{"start": swap.start, "end": swap.end, "new": swap.new} for swap in result.swaps]
    text = row.text and apply_edits(row.text, result.swaps)
    if result.has_other_language:
        reason = "a sentence is neither English nor Chinese"
        return {"status": "partial" if edits else "skipped", "text": text, "edits": edits, "reason": reason}
    return {"status": "swapped" if edits else "unchanged", "text": text, "edits": edits}


def _error(row: Row, reason: str) -> dict[str, Any]:
    return {"status": "error", "text": row.text, "edits": [], "reason": reason}
