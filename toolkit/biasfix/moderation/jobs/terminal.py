"""Showing rows on a terminal, for a person to read."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from biasfix.core.records import Edit, Record, Rewrite
from biasfix.formats.read.rows import Row, Source
from biasfix.formats.write.escapes import printable
from biasfix.moderation.detect.reasons import explain
from biasfix.moderation.packs.manifest import Label
from biasfix.text.edits import apply_edits

_INDENT = "    "
_SENTENCE, _WORDS = "yellow", "bold yellow reverse"


class Terminal:
    """`labels` put each label into words. With `show_names`, a file's name is printed above its rows."""

    def __init__(self, labels: dict[str, Label], *, show_names: bool) -> None:
        self._console = Console(soft_wrap=True, highlight=False)
        self._labels = labels
        self._show_names = show_names
        self._source: Source | None = None

    def write(self, row: Row, record: Record) -> None:
        bias = record.bias
        text = record.text or ""
        if bias.status == "empty" and not text.strip() and not row.lacks_field:
            return
        if self._show_names and row.source is not self._source:
            self._source = row.source
            self._console.print(Text(_escape(row.source.name), "bold"))
        verdict = ("biased", "bold red") if bias.biased else ("clean", "green")
        if bias.status != "ok":
            verdict = (bias.status, "magenta")
        parts = [part for span in bias.spans for part in span.parts()]
        highlighted = _styled(text, [(start, end, _WORDS if is_word else _SENTENCE) for start, end, is_word in parts])
        self._console.print(Text.assemble((f"{row.number:<3} ", "dim"), verdict, "  ", highlighted))
        for span in bias.spans:
            figures = f" (score {span.score:.2f}, {span.votes} of {bias.experts} experts)"
            self._note(explain(span) + ("" if span.source == "terms" else figures), "dim")
        if bias.labels and not bias.biased:
            kinds = "; ".join(self._labels[label].description for label in bias.labels)
            self._note(f"nearest: {kinds} (score {bias.score:.2f}, {bias.votes} of {bias.experts} experts)", "dim")
        rewrite = record.rewrite if bias.biased else None
        if bias.reason and not (rewrite and bias.reason in (rewrite.reason or "")):
            self._note(bias.reason, "dim")
        if rewrite:
            self._write_rewrite(text, rewrite)

    def write_swap(self, text: str, edits: list[Edit]) -> None:
        self._console.print(_highlight(apply_edits(text, edits), _new_ranges(edits), "bold"))

    def _write_rewrite(self, text: str, rewrite: Rewrite) -> None:
        for candidate in rewrite.candidates or []:
            outcome = "chosen" if candidate.chosen else ", ".join(candidate.problems) or "passed"
            outcome += "" if candidate.confidence is None else f"; confidence {candidate.confidence:.2f}"
            self._note(f"at {candidate.temperature:g}: {candidate.text} ({outcome})", "dim")
        if rewrite.edits:
            old = _highlight(text, [(edit.start, edit.end) for edit in rewrite.edits], "red strike")
            new = _highlight(rewrite.text or "", _new_ranges(rewrite.edits), "bold green")
            self._console.print(Text.assemble((f"{_INDENT}- ", "red"), old))
            self._console.print(Text.assemble((f"{_INDENT}+ ", "green"), new))
        if rewrite.confidence is not None:
            self._note(f"confidence {rewrite.confidence:.2f}", "dim")
        if rewrite.reason:
            self._note(f"not fixed: {rewrite.reason}", "red")

    def _note(self, message: str, style: str) -> None:
        self._console.print(Text.assemble(_INDENT, (_escape(message), style)))


def _new_ranges(edits: list[Edit]) -> Iterator[tuple[int, int]]:
    """Where each edit's new text lies once the edits are applied."""
    shift = 0
    for edit in edits:
        yield edit.start + shift, edit.start + shift + len(edit.new)
        shift += len(edit.new) - (edit.end - edit.start)


def _escape(text: str) -> str:
    """A text's later lines are marked, so that they cannot look like the next row's verdict."""
    return printable(text).replace("\n", f"\n{_INDENT}| ")


def _highlight(text: str, ranges: Iterable[tuple[int, int]], style: str) -> Text:
    return _styled(text, [(start, end, style) for start, end in ranges])


def _styled(text: str, ranges: Iterable[tuple[int, int, str]]) -> Text:
    result = Text()
    position = 0
    for start, end, style in ranges:
        result.append(_escape(text[position:start]))
        result.append(_escape(text[start:end]), style)
        position = end
    return result.append(_escape(text[position:]))
