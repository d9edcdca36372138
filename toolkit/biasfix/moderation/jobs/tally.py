"""The count of rows by status. Unfixed text must never pass for clean."""

from collections import Counter

from biasfix.core.records import Record
from biasfix.formats.read.rows import Row

_NO_TEXT = "without text"


class Tally:
    def __init__(self, rewriting: bool) -> None:
        self._rewriting, self.rows, self.unsettled = rewriting, 0, 0
        self.counts: Counter[str] = Counter()

    def add(self, row: Row, record: Record) -> None:
        bias, rewrite = record.bias, record.rewrite
        if bias.status != "ok":
            status = _NO_TEXT if row.lacks_field and not row.problem else bias.status
        else:
            status = rewrite.status if rewrite else "biased" if bias.biased else "clean"
        self.rows += 1
        self.counts[status] += 1
        self.unsettled += status in ("biased", "partial", "failed", "unsupported", "error", _NO_TEXT)

    @property
    def has_leftovers(self) -> bool:
        return self._rewriting and bool(self._listed("partial", "failed", "unsupported", "error", _NO_TEXT))

    def __str__(self) -> str:
        done = self._listed("biased", "clean", "rewritten", "unchanged", "empty")
        left = self._listed("failed", "partial", "unsupported", "error", _NO_TEXT)
        what = "not fully fixed" if self._rewriting else "not judged"
        parts = [done, left and f"{what}: {left} (the reasons are in JSON and table output)"]
        return f"{self.rows} row{'s' * (self.rows != 1)}" + ": " * bool(self.rows) + "; ".join(filter(None, parts))

    def _listed(self, *statuses: str) -> str:
        return ", ".join(f"{self.counts[status]} {status}" for status in statuses if self.counts[status])
