"""What a page says of a run, gathered in one pass and in bounded memory."""

import heapq
from collections import Counter
from typing import Any

from biasfix.core.records import Edit
from biasfix.formats.read.cells import as_text
from biasfix.formats.read.fields import look_up
from biasfix.formats.write.escapes import printable
from biasfix.moderation.report.excerpts import excerpt
from biasfix.moderation.report.stored import Stored

BINS = 20


class Summary:
    def __init__(self, most: int) -> None:
        self._most, self._highest = most, list[tuple[float, int, dict[str, Any]]]()
        self.rows = self.flagged = 0
        self.statuses: Counter[str] = Counter()
        self.fixes: Counter[str] = Counter()  # of flagged rows
        self.judged: Counter[str] = Counter()  # by language
        self.found: Counter[tuple[str, str | None]] = Counter()  # by language and label; None is any label
        self.bins: Counter[tuple[int, bool]] = Counter()

    def add(self, row: Stored) -> None:
        self.rows += 1
        self.statuses[row.status] += 1
        if row.score is None:
            return
        self.judged[row.lang] += 1
        self.bins[min(int(row.score * BINS + 1e-9), BINS - 1), row.biased] += 1
        if not row.biased:
            return
        self.flagged += 1
        self.found.update((row.lang, label) for label in (None, *row.labels))
        self.fixes.update(filter(None, [row.fix]))
        if len(self._highest) < self._most:
            heapq.heappush(self._highest, (row.score, -self.rows, self._entry(row)))
        elif self._highest and row.score > self._highest[0][0]:
            heapq.heapreplace(self._highest, (row.score, -self.rows, self._entry(row)))

    @property
    def listed(self) -> list[dict[str, Any]]:
        return [entry for *_, entry in sorted(self._highest, reverse=True)]

    def _entry(self, row: Stored) -> dict[str, Any]:
        (text, spans, edits), (file, number) = row.marked(), row.origin
        _, identity = look_up(row.row.fields, ["id"]) or ("", None)
        words = {"file": file, "row": number, "id": as_text(identity), "fix": row.fix, "reason": row.reason}
        return {name: printable(value[:300]) for name, value in words.items() if value} | {
            "order": self.rows,
            "score": row.score,
            "labels": row.labels,
            "text": excerpt(text, [Edit(start=span.start, end=span.end, new="") for span in spans], "mark"),
            "diff": excerpt(text, edits, "del") if edits else [],
        }
