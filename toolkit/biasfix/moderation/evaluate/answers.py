"""What a file of predictions, or of gold answers, says about each source text."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.cells import as_text, implied_verdict, is_missing, labels_of, verdict_of
from biasfix.formats.read.fields import DEFAULT_FIELDS, find_field, look_up
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.reader import read_rows
from biasfix.formats.read.rows import DELIMITED, Format, Row, Source
from biasfix.formats.write.escapes import without_formula_guard
from biasfix.moderation.columns import earlier_output


class Task(StrEnum):
    DETECTION = "detection"
    CLASSIFICATION = "classification"
    MITIGATION = "mitigation"


class Profile(StrEnum):
    STANDARD = "standard"
    NLPCC2025 = "nlpcc2025"


FIELDS = {
    Task.DETECTION: ("is_biased", "biased"),
    Task.CLASSIFICATION: ("bias_labels", "labels"),
    Task.MITIGATION: ("edit_sentence", "rewrite"),
}
_SCORES = ("probability", "bias_score", "score")  # `score` last, since a post may have one of its own


@dataclass(frozen=True, kw_only=True)
class Answer:
    place: str
    source: str | None  # None where rows can only be paired by position
    biased: bool | None = None
    score: float | None = None
    labels: tuple[str, ...] | None = None
    rewrite: str | None = None
    unjudged: bool = False
    passed_over: bool = False  # unlabelled only because biasfix did not flag it
    spare: tuple[tuple[str, str], ...] = ()  # the other text fields of a row that has no source

    def answers(self, task: Task) -> bool:
        given = {Task.DETECTION: self.biased, Task.CLASSIFICATION: self.labels, Task.MITIGATION: self.rewrite}
        return given[task] is not None


@dataclass(frozen=True)
class Reader:
    field: str | None = None
    encoding: str | None = None
    prefix: str = ""
    only: Task | None = None

    def predictions(self, path: Path, name: str | None = None, form: Format | None = None) -> list[Answer]:
        return list(self._read(path, name, form, self._prediction))

    def gold(self, path: Path) -> list[Answer]:
        return list(self._read(path, None, None, lambda row: self._gold(row, implied_verdict(path))))

    def _read(
        self, path: Path, name: str | None, form: Format | None, parse: Callable[[Row], Answer]
    ) -> Iterator[Answer]:
        source = Source(name or ("standard input" if path == STDIN else str(path)))
        empty = True
        for row in read_rows(path, source, form, self._wanted, self.encoding):
            try:
                if row.problem:
                    raise ValueError(row.problem)
                yield parse(row)
            except ValueError as error:
                raise BiasfixError(f"{row.place}: {error}") from error
            empty = False
        if empty:
            raise BiasfixError(f"{source.name}: no rows; give a file with a row for each text")

    @property
    def _wanted(self) -> tuple[str, ...]:
        return (self.field, *DEFAULT_FIELDS) if self.field else DEFAULT_FIELDS

    def _source(self, row: Row) -> str | None:
        found = look_up(row.fields, self._wanted)
        return None if found is None else _text(found[1], found[0]) or ""

    def _prediction(self, row: Row) -> Answer:
        if row.source.format is Format.TEXT:
            return Answer(place=row.place, source=None, rewrite=row.fields["text"])
        if ours := earlier_output(row.fields, self.prefix):
            # The row's other fields passed through, and if the input was the gold file they are the gold answers.
            return _ours(row, self._source(row), ours)
        if passed := [name for name in row.fields if name.endswith(("bias", "bias_status")) and name != "bias"]:
            prefix = passed[0].removesuffix("_status").removesuffix("bias")
            if earlier_output(row.fields, prefix):
                raise ValueError(f"biasfix's fields have a prefix here; add --prefix {prefix}")
        verdict, labels, rewrite = _answers(row, self.only)
        source = self._source(row)
        return Answer(
            place=row.place,
            source=source,
            spare=_spare(row, rewrite) if source is None else (),
            biased=verdict_of(verdict),
            score=_number(_value(row, _SCORES)),
            labels=None if labels is None else labels_of(labels),
            rewrite=_text(rewrite, "the rewrite"),
        )

    def _gold(self, row: Row, implied: bool | None) -> Answer:
        source = self._source(row)
        if source is None:
            raise ValueError("no source text; name its field with --field")
        verdict, labels, rewrite = _answers(row, self.only)
        stated = verdict_of(verdict)
        biased = implied if stated is None else stated
        unlabelled = labels is None or labels == "" or (biased is False and not labels_of(labels))
        return Answer(
            place=row.place,
            source=source,
            biased=biased,
            labels=None if unlabelled else labels_of(labels),
            rewrite=_text(rewrite, "the rewrite") or None,
        )


def _ours(row: Row, source: str | None, parts: dict[str, dict[str, Any]]) -> Answer:
    bias = parts.get("bias", {})
    judged = bias.get("status") == "ok"
    rewrite = (_text(parts["rewrite"].get("text"), "the rewrite") or "") if "rewrite" in parts else None
    return Answer(
        place=row.place,
        source=source,
        spare=_spare(row, parts.get("rewrite", {}).get("text")) if source is None else (),
        biased=bool(verdict_of(bias.get("biased"))),
        score=_number(bias.get("score")) if judged else 0.0,
        labels=labels_of(bias.get("labels")),
        rewrite=without_formula_guard(rewrite) if rewrite and row.source.format in DELIMITED else rewrite,
        unjudged=not judged,
        passed_over=judged and not bias.get("labels"),
    )


def _spare(row: Row, rewrite: Any) -> tuple[tuple[str, str], ...]:
    return tuple((name, text) for name, text in row.fields.items() if isinstance(text, str) and text is not rewrite)


def _answers(row: Row, only: Task | None) -> tuple[Any, Any, Any]:
    """The verdict, the labels and the rewrite. Two that differ are refused, since one may be the gold."""
    # Under another task, a field called `labels` may well be about something else.
    fields = FIELDS if only in (None, Task.CLASSIFICATION) else FIELDS | {Task.CLASSIFICATION: ()}
    for names, parse in zip(fields.values(), (verdict_of, _labels, as_text), strict=True):
        values = [_value(row, (name,)) for name in names]
        if len({parse(value) for value in values if value is not None} - {None}) > 1:
            raise ValueError(f"`{'` and `'.join(names)}` differ; keep only the one that is to be scored")
    verdict, labels, rewrite = (_value(row, names) for names in fields.values())
    return verdict, None if _labels(labels) is None else labels, rewrite


def _labels(value: Any) -> tuple[str, ...] | None:
    """A lone 0 or 1 is a binary label, which says nothing of the categories."""
    return None if value is None or as_text(value) in ("0", "1") else labels_of(value)


def _value(row: Row, names: tuple[str, ...]) -> Any:
    """The first of these fields that is filled in."""
    values = (row.fields[found] for name in names if (found := find_field(list(row.fields), (name,))) is not None)
    return next((value for value in values if not is_missing(value)), None)


def _text(value: Any, what: str) -> str | None:
    if isinstance(value, dict | list | bool):
        raise ValueError(f"{what} is not text; make it a string")
    text = value if value is None or isinstance(value, str) else as_text(value)
    return text and text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # half an emoji


def _number(value: Any) -> float | None:
    if not (text := as_text(value)):
        return None
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"the score {text[:40]!r} is not a number; mend it, or remove the scores")
    return number
