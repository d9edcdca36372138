"""The counts and rows that a page shows, gathered in one pass and in bounded memory."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any

from biasfix.core.records import Edit, Span
from biasfix.formats.read.cells import as_text
from biasfix.formats.read.fields import look_up
from biasfix.formats.write.escapes import printable
from biasfix.moderation.detect.reasons import explain
from biasfix.moderation.report.rows import JudgedRow

BINS = 20  # in the histogram of scores
_MAX_DETAIL = 300  # characters of a file name, an id or a reason
_MAX_REASONS = 5  # for a row's spans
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
            "why": [printable(why[:_MAX_DETAIL]) for why in dict.fromkeys(map(explain, spans))][:_MAX_REASONS],
            "text": _excerpt(text, spans),
            "diff": _excerpt(text, edits) if edits else [],
        }


def _excerpt(text: str, marks: Sequence[Span | Edit]) -> list[tuple[str, str]]:
    """The text in runs. Each has the name of its HTML element, "" if it is plain, or "gap" for a long plain part."""
    runs: list[tuple[str, str]] = []
    position = 0
    for done, mark in enumerate(marks):
        if sum(len(run) for _, run in runs) > _MAX_CHARACTERS:
            runs.append(("gap", f" … {len(marks) - done} more, not shown"))
            break
        runs += _shortened(text[position : mark.start])
        runs += [(name, run[:_MAX_CHARACTERS]) for name, run in _marked(text, mark)]
        position = mark.end
    else:
        runs += _shortened(text[position:])
    return [(name, printable(run.replace("\r\n", "\n"))) for name, run in runs if run]


def _marked(text: str, mark: Span | Edit) -> list[tuple[str, str]]:
    if isinstance(mark, Edit):
        return [("del", text[mark.start : mark.end]), ("ins", mark.new)]
    return [("strong" if is_word else "mark", text[start:end]) for start, end, is_word in mark.parts()]


def _shortened(text: str) -> list[tuple[str, str]]:
    if len(text) <= 3 * _CONTEXT:
        return [("", text)]
    return [("", text[:_CONTEXT]), ("gap", f" … {len(text) - 2 * _CONTEXT:,} characters … "), ("", text[-_CONTEXT:])]
