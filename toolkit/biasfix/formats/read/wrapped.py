"""Noting or refusing plain text that is clearly hard-wrapped, since its lines are halves of sentences."""

from collections.abc import Iterable

from biasfix.core.errors import InputError
from biasfix.core.progress import log
from biasfix.formats.read.rows import Format, Row, Source
from biasfix.text.hard_wrapped import is_hard_wrapped

_SAMPLE_LINES, _SAMPLE_WIDTH = 400, 2000
_MIN_LINES = 12  # of a pipe that has not ended; fewer posts can look wrapped by chance


class WrappingCheck:
    """Looks at the first lines of one source, which may come all at once or a few at a time."""

    def __init__(self, source: Source, *, refuse: bool) -> None:
        self._source, self._refuse = source, refuse
        self._lines: list[str] = []
        self._judged = 0
        self._done = False

    def read(self, rows: Iterable[Row], *, are_last: bool) -> None:
        for row in () if self._done else rows:
            self._done = row.source.format is not Format.TEXT or len(row.text or "") > _SAMPLE_WIDTH
            if not self._done:
                self._lines.append("" if row.open_block else row.text or "")
            if self._done or len(self._lines) == _SAMPLE_LINES:
                self._done = True
                break
        if len(self._lines) == self._judged or not (are_last or self._done or len(self._lines) >= _MIN_LINES):
            return
        self._judged = len(self._lines)
        if is_hard_wrapped(self._lines):
            self._done = True
            hint = "pass --paragraphs, or --no-paragraphs if each line is a text of its own"
            error = InputError(f"{self._source.name}: its lines are wrapped in the middle of sentences", hint)
            if self._refuse:
                raise error
            log.warning("%s", error)
            self._source.unread.append(f"the wrapped sentences of {self._source.name}")
