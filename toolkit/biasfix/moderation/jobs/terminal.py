"""Records for a person to read."""

from typing import TextIO

from rich.console import Console
from rich.text import Text

from biasfix.core.records import Record, Rewrite
from biasfix.formats.read.rows import Row, Source
from biasfix.formats.write.escapes import printable

_INDENT = "    "


class Terminal:
    encoding = "utf-8"

    def __init__(self, out: TextIO, descriptions: dict[str, str], several: bool) -> None:
        self._console = Console(file=out, soft_wrap=True, highlight=False)
        self._descriptions, self._several = descriptions, several
        self._source: Source | None = None

    def write(self, row: Row, record: Record) -> None:
        bias, text = record.bias, record.text or ""
        if bias.status == "empty" and not text.strip():
            return
        if self._several and row.source is not self._source:
            self._source = row.source
            self._console.print(Text(_safe(row.source.name), "bold"))
        verdict = ("biased", "bold red") if bias.biased else ("clean", "green") if bias.status == "ok" else None
        shown = _marked(text, [(span.start, span.end) for span in bias.spans], "bold yellow")
        self._console.print(
            Text.assemble((f"{row.number:<3} ", "dim"), verdict or (bias.status, "magenta"), "  ", shown)
        )
        if bias.labels:
            kinds = "; ".join(self._descriptions[label] for label in bias.labels)
            lead = "stereotyped" if bias.biased else "nearest:"
            self._note(f"{lead} {kinds} (score {bias.score:.2f}, {bias.votes} of {bias.experts} experts)", "dim")
        if record.rewrite and bias.biased:
            self._rewrite(text, record.rewrite)
        elif bias.reason:
            self._note(bias.reason, "dim")

    def close(self) -> None:
        self._console.file.flush()

    def _rewrite(self, text: str, rewrite: Rewrite) -> None:
        for candidate in rewrite.candidates or []:
            outcome = "chosen" if candidate.chosen else ", ".join(candidate.problems) or "passed"
            self._note(f"at {candidate.temperature:g}: {candidate.text} ({outcome})", "dim")
        if rewrite.edits:
            added, shift = [], 0
            for edit in rewrite.edits:
                added.append((edit.start + shift, edit.start + shift + len(edit.new)))
                shift += len(edit.new) - (edit.end - edit.start)
            removed = [(edit.start, edit.end) for edit in rewrite.edits]
            self._console.print(Text.assemble((f"{_INDENT}- ", "red"), _marked(text, removed, "red strike")))
            self._console.print(
                Text.assemble((f"{_INDENT}+ ", "green"), _marked(rewrite.text or "", added, "bold green"))
            )
        if rewrite.reason:
            self._note(f"not fixed: {rewrite.reason}", "red")

    def _note(self, message: str, style: str) -> None:
        self._console.print(Text.assemble(_INDENT, (_safe(message), style)))


def _safe(text: str) -> str:
    return printable(text).replace("\n", f"\n{_INDENT}| ")  # so that a text cannot pose as the next row's verdict


def _marked(text: str, ranges: list[tuple[int, int]], style: str) -> Text:
    marked, position = Text(), 0
    for start, end in ranges:
        marked.append(_safe(text[position:start]))
        marked.append(_safe(text[start:end]), style)
        position = end
    return marked.append(_safe(text[position:]))
