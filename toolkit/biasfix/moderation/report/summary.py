"""The counts and rows that a page shows, gathered in one pass and in bounded memory."""

import heapq
from collections import Counter
from typing import Any

from biasfix.core.records import Edit
from biasfix.formats.read.cells import as_text
from biasfix.formats.read.fields import look_up
from biasfix.formats.write.escapes import printable
from biasfix.moderation.report.rows import JudgedRow

BINS = 20  # in the histogram of scores
_MAX_DETAIL = 300  # characters of a file name, an id or a reason
_MAX_CHARACTERS = 1500  # of a text
_CONTEXT = 200  # characters that are kept on each side of a gap in a text


class ReportSummary:
    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows
        self._highest: list[tuple[float, int, dict[str, Any]]] = []  # a heap; of equal scores, earlier rows win
        self.rows = 0
        self.flagged = 0
        self.statuses: Counter[str] = Counter()
        self.rewrites: Counter[str] = Counter()  # flagged rows, by the rewrite's status
        self.judged: Counter[str] = Counter()  # by language
        self.labels: Counter[tuple[str, str | None]] = Counter()  # flagged rows, by language and label; None is any
        self.bins: Counter[tuple[int, bool]] = Counter()  # by bin of the score, and verdict

    def add(self, row: JudgedRow) -> None:
        self.rows += 1
        self.statuses[row.status] += 1
        if row.score is None:
            return
        self.judged[row.lang] += 1
        self.bins[min(int(row.score * BINS + 1e-9), BINS - 1), row.biased] += 1
        if not row.biased:
            return
        self.flagged += 1
        self.labels.update((row.lang, label) for label in (None, *row.labels))
        if row.rewrite_status:
            self.rewrites[row.rewrite_status] += 1
        if len(self._highest) < self._max_rows:
            heapq.heappush(self._highest, (row.score, -self.rows, self._entry(row)))
        elif self._highest and row.score > self._highest[0][0]:
            heapq.heapreplace(self._highest, (row.score, -self.rows, self._entry(row)))

    @property
    def listed(self) -> list[dict[str, Any]]:
        return [entry for *_, entry in sorted(self._highest, reverse=True)]

    def _entry(self, row: JudgedRow) -> dict[str, Any]:
        """A row as page.js reads it."""
        text, spans, edits = row.text_with_marks()
        file, number = row.origin
        _, row_id = look_up(row.row.fields, ["id"]) or ("", None)
        details = {"file": file, "row": number, "id": as_text(row_id), "fix": row.rewrite_status, "reason": row.reason}
        return {name: printable(value[:_MAX_DETAIL]) for name, value in details.items() if value} | {
            "order": self.rows,
            "score": row.score,
            "labels": row.labels,
            "text": _excerpt(text, [Edit(start=span.start, end=span.end, new="") for span in spans], "mark"),
            "diff": _excerpt(text, edits, "del") if edits else [],
        }


def _excerpt(text: str, marks: list[Edit], kind: str) -> list[tuple[str, str]]:
    """The text in styled runs: `kind`, "ins" for what an edit adds, "" for plain, and "gap" for a long plain part."""
    runs: list[tuple[str, str]] = []
    position = 0
    for done, mark in enumerate(marks):
        if sum(len(run) for _, run in runs) > _MAX_CHARACTERS:
            runs.append(("gap", f" … {len(marks) - done} more, not shown"))
            break
        runs += _shortened(text[position : mark.start])
        runs += [(kind, text[mark.start : mark.end][:_MAX_CHARACTERS]), ("ins", mark.new[:_MAX_CHARACTERS])]
        position = mark.end
    else:
        runs += _shortened(text[position:])
    return [(name, printable(run.replace("\r\n", "\n"))) for name, run in runs if run]


def _shortened(text: str) -> list[tuple[str, str]]:
    if len(text) <= 3 * _CONTEXT:
        return [("", text)]
    return [("", text[:_CONTEXT]), ("gap", f" … {len(text) - 2 * _CONTEXT:,} characters … "), ("", text[-_CONTEXT:])]
