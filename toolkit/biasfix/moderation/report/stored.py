"""A run's output, read back from any format that it was written in."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from biasfix.core.errors import BiasfixError
from biasfix.core.records import Edit, Span
from biasfix.formats.read.cells import as_text, is_missing, verdict_of
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import DELIMITED, Row
from biasfix.formats.write.escapes import without_formula_guard
from biasfix.formats.write.values import as_json
from biasfix.moderation.columns import earlier_output
from biasfix.text.blocks import ALL_CODE
from biasfix.text.segments import segments


@dataclass(frozen=True)
class Stored:
    row: Row
    prefix: str
    status: str
    lang: str
    biased: bool
    score: float | None
    labels: list[str]
    fix: str  # the rewrite's status, if there is one
    parts: dict[str, dict[str, Any]]

    @property
    def reason(self) -> str:
        return as_text(self.parts.get("rewrite", {}).get("reason") or self.parts["bias"].get("reason"))

    @property
    def origin(self) -> tuple[str, str]:
        """The file and row that --origin noted, or else those of the output itself."""
        fields, name = self.row.fields, f"{self.prefix}origin"
        file, number = (look_up(fields, [f"{name}_{key}", f"{name}.{key}"]) for key in ("file", "row"))
        return (
            (as_text(file[1]), as_text(number[1])) if file and number else (self.row.source.name, str(self.row.number))
        )

    def marked(self) -> tuple[str, list[Span], list[Edit]]:
        """The text, and what points into it. Slow, so it is asked only of rows that are listed."""
        text = self.row.text or ""
        try:
            spans = msgspec.convert(_listed(self.parts["bias"].get("spans")), list[Span])
            edits = msgspec.convert(_listed(self.parts.get("rewrite", {}).get("edits")), list[Edit])
        except ValueError as error:
            raise _damaged(self.row, error) from error
        if spans and not _cuts(text, spans[0]) and not _cuts(without_formula_guard(text), spans[0]):
            added = tuple(self.prefix + part for part in ("bias", "rewrite", "origin"))
            for name, other in self.row.fields.items():
                if isinstance(other, str) and not name.startswith(added) and _cuts(other, spans[0]):
                    raise BiasfixError(f"{self.row.place}: its offsets fit {name!r}; give the --field that the run had")
        if any(not 0 <= each.start <= each.end <= len(text) for each in [*spans, *edits]):  # type: ignore[attr-defined]
            raise BiasfixError(f"{self.row.place}: its offsets do not fit its text; give the --field that the run had")
        # A leading quote mark is the text's own if a span counts it.
        if self.row.source.format in DELIMITED and not _fits(text, spans):
            text = without_formula_guard(text)
        return text, spans, edits


def stored(row: Row, prefix: str) -> Stored:
    if "bias" not in (parts := earlier_output(row.fields, prefix)):
        what = row.problem or "no verdict in it; give the output of detect, classify or rewrite, as JSON or a table"
        raise BiasfixError(f"{row.place}: {what}{'' if row.problem else ', with the --prefix that it had'}")
    bias = parts["bias"]
    try:
        biased = not is_missing(bias.get("biased")) and bool(verdict_of(bias["biased"]))
        score = (
            None
            if is_missing(bias.get("score")) or bias["score"] == ""
            else float(as_text(bias["score"]).replace(",", "."))
        )
        if not (0 <= score <= 1 if score is not None else bias["status"] != "ok" and not biased):
            raise ValueError(f"score {score}")
    except ValueError as error:
        raise _damaged(row, error) from error
    labels = bias.get("labels")
    labels = list(map(as_text, labels)) if isinstance(labels, list) else as_text(labels).split()
    fix = as_text(parts.get("rewrite", {}).get("status"))
    return Stored(row, prefix, as_text(bias["status"]), as_text(bias.get("lang")), biased, score, labels, fix, parts)


def _cuts(text: str, span: Span) -> bool:
    """Whether the span is one of the text's sentences, as prose or as code."""
    if span.end > len(text):
        return False
    found = (segment for within in ("", ALL_CODE) for segment in segments(text, within))
    return (span.start, span.end) == (0, len(text)) or any((p.start, p.end) == (span.start, span.end) for p in found)


def _fits(text: str, spans: list[Span]) -> bool:
    return without_formula_guard(text) == text or any(span.end == len(text.rstrip()) for span in spans)


def _listed(value: Any) -> Any:
    return json.loads(value if isinstance(value, str) else as_json(value)) if value else []


def _damaged(row: Row, error: Exception) -> BiasfixError:
    return BiasfixError(f"{row.place}: its verdict is not as biasfix wrote it ({str(error)[:80]}); judge it again")
