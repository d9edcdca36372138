"""The count of a job's rows by status, and the two rules that rest on it: what passes, and what a filter may hide."""

from collections import Counter
from dataclasses import dataclass, field

from biasfix.core.records import Record
from biasfix.formats.read.rows import Row

MAX_ERRORS_SHOWN = 20  # a job logs this many malformed rows, and only counts the rest

_NO_TEXT = "without text"
_FINISHED = ("biased", "clean", "rewritten", "unchanged", "empty")
_UNFINISHED = ("failed", "partial", "unsupported", "error", _NO_TEXT)
# These two list what is safe, so that a new status fails --check, and is never hidden.
_NOTHING_FOUND = ("clean", "unchanged", "empty")
_PASSING = (*_NOTHING_FOUND, "rewritten")
_BEST_FIRST = (
    "empty",
    "unchanged",
    "clean",
    "rewritten",
    _NO_TEXT,
    "unsupported",
    "biased",
    "partial",
    "failed",
    "error",
)


def status_of(row: Row, record: Record) -> str:
    if record.bias.status != "ok":
        return _NO_TEXT if row.lacks_field and not row.problem else record.bias.status
    if record.rewrite:
        return record.rewrite.status
    return "biased" if record.bias.biased else "clean"


def worst(results: list[tuple[Row, Record]]) -> tuple[Row, Record]:
    """Of a row's texts, the one that decides its status."""
    return max(results, key=lambda pair: (_BEST_FIRST.index(status_of(*pair)), pair[1].bias.score or 0))


def may_be_hidden(status: str) -> bool:
    """A filter hides a row only if all of its text was judged, and none was flagged."""
    return status in _NOTHING_FOUND


@dataclass
class RowCounts:
    """What happened to the rows. Its text is the final count that the command prints."""

    rewriting: bool
    statuses: Counter[str] = field(default_factory=Counter)
    dropped: int = 0  # the rows that a filter kept out of the output
    unread: list[str] = field(default_factory=list)  # the files, sheets and columns that were passed over

    @property
    def rows(self) -> int:
        return self.statuses.total()

    @property
    def errors(self) -> int:
        """The rows that were malformed."""
        return self.statuses["error"]

    @property
    def unresolved(self) -> int:
        """What fails --check. It is 0 only if every text was read, and is clean or fully fixed."""
        return self.rows - sum(self.statuses[status] for status in _PASSING) + len(self.unread)

    @property
    def has_unfixed_rows(self) -> bool:
        return self.rewriting and self.unresolved > len(self.unread)

    def __str__(self) -> str:
        parts = [self._listing(_FINISHED)]
        if unfinished := self._listing(_UNFINISHED):
            heading = "not fully fixed" if self.rewriting else "not judged"
            parts.append(f"{heading}: {unfinished} (the reasons are in JSON and table output)")
        if self.dropped:
            parts.append(f"{self.dropped} filtered out")
        if self.unread:
            more = f" and {len(self.unread) - 3} more" if self.unread[3:] else ""
            parts.append(f"{len(self.unread)} not read: {', '.join(self.unread[:3])}{more}")
        total = "1 row" if self.rows == 1 else f"{self.rows} rows"
        return f"{total}: {'; '.join(filter(None, parts))}" if any(parts) else total

    def _listing(self, statuses: tuple[str, ...]) -> str:
        return ", ".join(f"{self.statuses[status]} {status}" for status in statuses if self.statuses[status])
