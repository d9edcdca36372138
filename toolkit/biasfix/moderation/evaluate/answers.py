"""Reading what a file of predictions, or of gold answers, says about each source text."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasfix.core.errors import InputError
from biasfix.formats.read.cells import as_text, implied_verdict, is_missing, labels_of, verdict_of
from biasfix.formats.read.fields import DEFAULT_FIELDS, find_field, look_up
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.reader import read_rows
from biasfix.formats.read.rows import Format, Row, Source
from biasfix.formats.table.columns import is_blank
from biasfix.formats.table.numbers import parse_number
from biasfix.moderation.columns import earlier_output
from biasfix.moderation.evaluate.tasks import FIELDS, Subtask
from biasfix.text.surrogates import replace_surrogates

_SCORE_FIELDS = ("probability", "bias_score", "score")  # `score` is last, since it may be a post's upvotes


@dataclass(frozen=True, kw_only=True)
class Answer:
    place: str
    source: str | None  # None if the row can only be paired by position
    biased: bool | None = None
    score: float | None = None
    labels: tuple[str, ...] | None = None
    rewrite: str | None = None
    unjudged: bool = False
    unflagged: bool = False  # it has no labels only because biasfix did not flag it
    other_texts: tuple[tuple[str, str], ...] = ()  # (field, text), kept only if the row has no source

    def value(self, task: Subtask) -> Any:
        return getattr(self, FIELDS[task][1])

    def answers(self, task: Subtask) -> bool:
        return self.value(task) is not None


class AnswerReader:
    def __init__(self, field: str | None, encoding: str | None, prefix: str, task: Subtask | None) -> None:
        self._text_fields = (field, *DEFAULT_FIELDS) if field else DEFAULT_FIELDS
        self._encoding, self._prefix = encoding, prefix
        # If another task was asked for, a field called `labels` may be about something else.
        self._fields = FIELDS if task in (None, Subtask.CLASSIFICATION) else FIELDS | {Subtask.CLASSIFICATION: ()}

    def read(self, path: Path, *, gold: bool, name: str = "", input_format: Format | None = None) -> list[Answer]:
        """Read gold answers, or else predictions. `name` stands for the path in errors."""
        source = Source(name or ("standard input" if path == STDIN else str(path)))
        source.keeps_empty_records = gold  # biasfix's own predictions have a row for each
        answers = []
        for row in read_rows(path, source, input_format, self._text_fields, self._encoding):
            if row.problem:
                raise InputError(f"{row.place}: {row.problem}")
            try:
                answers.append(self._gold(row, implied_verdict(path)) if gold else self._prediction(row))
            except ValueError as error:
                raise InputError(f"{row.place}: {error}") from error
        if not answers:
            raise InputError(f"{source.name}: no rows", "pass a file with a row for each text")
        return answers

    def _source(self, row: Row) -> str | None:
        field = look_up(row.fields, self._text_fields)
        return None if field is None else _text(row, *field) or ""

    def _prediction(self, row: Row) -> Answer:
        if row.source.format is Format.TEXT:
            return Answer(place=row.place, source=None, rewrite=row.fields["text"])
        source = self._source(row)
        if added := earlier_output(row.fields, self._prefix):
            # The row's other fields were copied from biasfix's input, so they may be the gold answers.
            return _biasfix_answer(row, source, added)
        if names := [name for name in row.fields if name.endswith(("bias", "bias_status")) and name != "bias"]:
            prefix = names[0].removesuffix("_status").removesuffix("bias")
            if earlier_output(row.fields, prefix):
                raise InputError(f"{row.place}: biasfix's fields have a prefix here", f"add --prefix {prefix}")
        verdict, labels, rewrite = self._values(row)
        return Answer(
            place=row.place,
            source=source,
            other_texts=_other_texts(row, rewrite) if source is None else (),
            biased=verdict_of(verdict),
            score=_score(row, _first_value(row, _SCORE_FIELDS)),
            labels=_labels(labels),
            rewrite=_text(row, "the rewrite", rewrite),
        )

    def _gold(self, row: Row, file_verdict: bool | None) -> Answer:
        if (source := self._source(row)) is None:
            raise InputError(f"{row.place}: no source text", "name its field with --field")
        verdict, labels, rewrite = self._values(row)
        biased = file_verdict if verdict_of(verdict) is None else verdict_of(verdict)
        unlabelled = labels == "" or (biased is False and not _labels(labels))
        labels = None if unlabelled else _labels(labels)
        rewrite = _text(row, "the rewrite", rewrite) or ""
        rewrite = None if is_blank(rewrite) and not (rewrite and rewrite == source) else rewrite
        return Answer(place=row.place, source=source, biased=biased, labels=labels, rewrite=rewrite)

    def _values(self, row: Row) -> list[Any]:
        """The verdict, the labels and the rewrite. Two different answers are refused, since one may be the gold."""
        for names, parse in zip(self._fields.values(), (verdict_of, _labels, as_text), strict=True):
            values = [_first_value(row, (name,)) for name in names]
            if len({parse(value) for value in values if value is not None} - {None}) > 1:
                raise InputError(f"{row.place}: `{'` and `'.join(names)}` differ", "keep only the one to be scored")
        return [_first_value(row, names) for names in self._fields.values()]


def _biasfix_answer(row: Row, source: str | None, added: dict[str, dict[str, Any]]) -> Answer:
    bias = added.get("bias", {})
    judged = bias.get("status") == "ok"
    cell = added.get("rewrite", {}).get("text")
    rewrite = (_text(row, "the rewrite", cell) or "") if "rewrite" in added else None
    return Answer(
        place=row.place,
        source=source,
        other_texts=_other_texts(row, cell) if source is None else (),
        biased=bool(verdict_of(bias.get("biased"))),
        score=_score(row, bias.get("score")) if judged else 0.0,
        labels=labels_of(bias.get("labels")),
        rewrite=rewrite,
        unjudged=not judged,
        unflagged=judged and not bias.get("labels"),
    )


def _other_texts(row: Row, rewrite: Any) -> tuple[tuple[str, str], ...]:
    return tuple((name, text) for name, text in row.fields.items() if isinstance(text, str) and text is not rewrite)


def _labels(value: Any) -> tuple[str, ...] | None:
    """A single 0 or 1 is a binary label, which says nothing about the categories."""
    return None if value is None or as_text(value) in ("0", "1") else labels_of(value)


def _first_value(row: Row, names: tuple[str, ...]) -> Any:
    values = (row.fields[field] for name in names if (field := find_field(list(row.fields), (name,))) is not None)
    return next((value for value in values if not is_missing(value)), None)


def _text(row: Row, name: str, value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        raise InputError(f"{row.place}: {name} is not text", "make it a string")
    return None if value is None else replace_surrogates(value if isinstance(value, str) else as_text(value))


def _score(row: Row, value: Any) -> float | None:
    if not (text := as_text(value)):
        return None
    number = parse_number(text)
    if number is None or not math.isfinite(number):
        raise InputError(f"{row.place}: the score {text[:40]!r} is not a number", "fix it, or remove the scores")
    return number
