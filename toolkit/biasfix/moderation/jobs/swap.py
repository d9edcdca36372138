"""Swapping male and female words in files."""

from typing import Any

from biasfix.formats.read.rows import Row
from biasfix.text.edits import apply_edits
from biasfix.text.swap.swap import find_swaps


def swap_row(row: Row) -> dict[str, Any]:
    if row.problem:
        return {"status": "error", "text": row.text, "edits": [], "reason": row.problem}
    swaps = find_swaps(row.text or "", row.open_block)
    edits = [{"start": swap.start, "end": swap.end, "new": swap.new} for swap in swaps.swaps]
    text = row.text and apply_edits(row.text, swaps.swaps)
    if swaps.has_other_language:
        reason = "a sentence is neither English nor Chinese"
        return {"status": "partial" if edits else "skipped", "text": text, "edits": edits, "reason": reason}
    return {"status": "swapped" if edits else "unchanged", "text": text, "edits": edits}
