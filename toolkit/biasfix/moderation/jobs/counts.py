"""The count of a job's rows by status. Text that was not fixed must never be counted as clean."""

from collections import Counter
from dataclasses import dataclass, field

from biasfix.core.records import Record
from biasfix.formats.read.rows import Row

MAX_ERRORS_SHOWN = 20  # a job logs this many malformed rows, and only counts the rest

_NO_TEXT = "without text"
_FINISHED = ("biased", "clean", "rewritten", "unchanged", "empty")
_UNFINISHED = ("failed", "partial", "unsupported", "error", _NO_TEXT)


@dataclass
class RowCounts:
    """What happened to the rows. Its text is the final count that the command prints."""

    rewriting: bool
    statuses: Counter[str] = field(default_factory=Counter)

    def add(self, row: Row, record: Record) -> None:
        if record.bias.status != "ok":
            self.statuses[_NO_TEXT if row.lacks_field and not row.problem else record.bias.status] += 1
        elif record.rewrite:
            self.statuses[record.rewrite.status] += 1
        else:
            self.statuses["biased" if record.bias.biased else "clean"] += 1

    @property
    def rows(self) -> int:
        return self.statuses.total()

    @property
    def errors(self) -> int:
        """The rows that were malformed."""
        return self.statuses["error"]

    @property
    def unresolved(self) -> int:
        """The rows that fail --check: they are still biased, or were not judged."""
        return sum(self.statuses[status] for status in ("biased", *_UNFINISHED))

    @property
    def has_unfixed_rows(self) -> bool:
        return self.rewriting and self.unresolved > 0

    def __str__(self) -> str:
        parts = [self._listing(_FINISHED)]
        if unfinished := self._listing(_UNFINISHED):
            heading = "not fully fixed" if self.rewriting else "not judged"
            parts.append(f"{heading}: {unfinished} (the reasons are in JSON and table output)")
        total = "1 row" if self.rows == 1 else f"{self.rows} rows"
        return f"{total}: {'; '.join(filter(None, parts))}" if self.rows else total

    def _listing(self, statuses: tuple[str, ...]) -> str:
        return ", ".join(f"{self.statuses[status]} {status}" for status in statuses if self.statuses[status])
