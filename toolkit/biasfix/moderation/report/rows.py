"""Reading a row of a run's output back, from any format that it was written in."""

import json
from typing import Any

import msgspec

from biasfix.core.errors import InputError
from biasfix.core.records import Edit, Span
from biasfix.formats.read.cells import as_text, is_missing, verdict_of
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import DELIMITED, Row
from biasfix.formats.write.escapes import not_a_formula
from biasfix.formats.write.values import as_json
from biasfix.moderation.columns import deciding_field_names, earlier_output
from biasfix.text.blocks import ALL_CODE, PARAGRAPH
from biasfix.text.segments import segments

_FIELD_HINT = "pass the --field that the run had"


class JudgedRow:
    """A row, with the verdict and the rewrite that a run added to it."""

    def __init__(self, row: Row, prefix: str) -> None:
        groups = earlier_output(row.fields, prefix)
        if "bias" not in groups:
            hint = "pass the output of detect, classify or rewrite, as JSON or a table, with the --prefix that it had"
            raise InputError(f"{row.place}: {row.problem or 'it has no verdict'}", None if row.problem else hint)
        self.row = row
        self._prefix = prefix
        self._bias = bias = groups["bias"]
        if field := look_up(row.fields, deciding_field_names(prefix)):
            groups = earlier_output(row.fields, f"{prefix}{field[1]}_") or groups
        self._rewrite = groups.get("rewrite", {})
        self.status = as_text(bias["status"])
        self.lang = as_text(bias.get("lang"))
        self.rewrite_status = as_text(self._rewrite.get("status"))
        labels = bias.get("labels")
        self.labels = list(map(as_text, labels)) if isinstance(labels, list) else as_text(labels).split()
        try:
            self.biased = not is_missing(bias.get("biased")) and bool(verdict_of(bias["biased"]))
            self.score = _parse_score(bias.get("score"), required=self.biased or self.status == "ok")
        except ValueError as error:
            raise self._damaged(error) from error

    @property
    def reason(self) -> str:
        return as_text(self._rewrite.get("reason") or self._bias.get("reason"))

    @property
    def origin(self) -> tuple[str, str]:
        """The file and row number that --origin added, or else those of the output itself."""
        name = f"{self._prefix}origin"
        file, number = (look_up(self.row.fields, [f"{name}_{key}", f"{name}.{key}"]) for key in ("file", "row"))
        if file and number:
            return as_text(file[1]), as_text(number[1])
        return self.row.source.name, str(self.row.number)

    def text_with_marks(self) -> tuple[str, list[Span], list[Edit]]:
        """The text, and the spans and edits that point into it. This is slow, so only listed rows are asked."""
        text = self.row.text or ""
        try:
            spans = msgspec.convert(_as_list(self._bias.get("spans")), list[Span])
            edits = msgspec.convert(_as_list(self._rewrite.get("edits")), list[Edit])
        except ValueError as error:
            raise self._damaged(error) from error
        if spans and self.row.source.format in DELIMITED and not _is_sentence(text, spans[0]):
            text = not_a_formula(text)  # the offsets count a quote mark that was the text's own
        if spans and not _is_sentence(text, spans[0]):
            added = tuple(self._prefix + group for group in ("bias", "rewrite", "origin"))
            for name, value in self.row.fields.items():
                if isinstance(value, str) and not name.startswith(added) and _is_sentence(value, spans[0]):
                    raise InputError(f"{self.row.place}: its offsets fit {name!r}", _FIELD_HINT)
        ranges = [part[:2] for span in spans for part in span.parts()] + [(edit.start, edit.end) for edit in edits]
        if any(not 0 <= start <= end <= len(text) for start, end in ranges):
            raise InputError(f"{self.row.place}: its offsets do not fit its text", _FIELD_HINT)
        return text, spans, edits

    def _damaged(self, error: Exception) -> InputError:
        message = f"{self.row.place}: its verdict is not as biasfix wrote it ({str(error)[:80]})"
        return InputError(message, "judge it again")


def _parse_score(cell: Any, *, required: bool) -> float | None:
    score = None if is_missing(cell) or cell == "" else float(as_text(cell).replace(",", "."))
    if required if score is None else not 0 <= score <= 1:
        raise ValueError(f"score {score}")
    return score


def _is_sentence(text: str, span: Span) -> bool:
    """Whether the span is the whole text or one of its sentences, read as prose or as code."""
    if span.end > len(text):
        return False
    ranges = ((segment.start, segment.end) for block in ("", PARAGRAPH, ALL_CODE) for segment in segments(text, block))
    return (span.start, span.end) == (0, len(text)) or (span.start, span.end) in ranges


def _as_list(value: Any) -> Any:
    """A table holds a list as JSON text."""
    return json.loads(value if isinstance(value, str) else as_json(value)) if value else []
