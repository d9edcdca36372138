"""Pairing predictions with gold rows. A row that has no partner is an error."""

from collections import defaultdict, deque

from biasfix.core.errors import InputError
from biasfix.formats.write.escapes import without_formula_guard
from biasfix.moderation.evaluate.answers import Answer
from biasfix.moderation.evaluate.tasks import FIELDS, Task

_FAULTS = {"extra": "is not in the gold", "repeated": "is repeated", "missing": "has no prediction"}


def align(predictions: list[Answer], gold: list[Answer], task: Task) -> list[Answer]:
    """The prediction for each gold row that answers `task`. Predictions may cover only those rows, or all rows."""
    scored = [row for row in gold if row.answers(task)]
    covered = scored if len(predictions) <= len(scored) else gold
    counts = f"{len(predictions)} predictions, {len(covered)} gold rows"
    sourceless = [row for row in predictions if row.source is None]
    if not sourceless:
        predictions = _order_by_text(predictions, covered, counts)
    elif len(sourceless) < len(predictions):
        raise InputError(f"{sourceless[0].place}: no source text, which other rows have ({counts})", "add it")
    elif len(predictions) != len(covered):
        first = max(predictions, covered, key=len)[min(len(predictions), len(covered))]
        raise InputError(f"{first.place}: nothing to pair it with ({counts})", "pass one prediction for each gold row")
    else:
        sources = {_key(row.source) for row in gold} - {""}
        for row in predictions:
            if names := [name for name, text in row.other_texts if _key(text) in sources]:
                raise InputError(f"{row.place}: its source text seems to be in {names[0]!r}", f"add --field {names[0]}")
    aligned = [prediction for prediction, row in zip(predictions, covered, strict=True) if row.answers(task)]
    if blank := [row for row in aligned if not row.answers(task)]:
        message = f"{blank[0].place}: no `{FIELDS[task][0]}` ({len(blank)} of {len(aligned)} predictions lack it)"
        raise InputError(message, "fill it in")
    return aligned


def _order_by_text(predictions: list[Answer], gold: list[Answer], counts: str) -> list[Answer]:
    """A text that the gold repeats is paired in order of appearance."""
    unmatched: dict[str, deque[int]] = defaultdict(deque)
    for index, row in enumerate(gold):
        unmatched[_key(row.source)].append(index)
    matched: dict[int, Answer] = {}
    faults: dict[str, list[Answer]] = {"extra": [], "repeated": []}
    for row in predictions:
        if indexes := unmatched.get(_key(row.source)):
            matched[indexes.popleft()] = row
        else:
            faults["extra" if indexes is None else "repeated"].append(row)
    faults["missing"] = [row for index, row in enumerate(gold) if index not in matched]
    if kinds := [kind for kind in faults if faults[kind]]:
        first = faults[kinds[0]][0]
        tally = ", ".join(f"{len(faults[kind])} {kind}" for kind in kinds)
        message = f"{first.place}: {(first.source or '')[:40]!r} {_FAULTS[kinds[0]]} ({counts}: {tally})"
        raise InputError(message, "pass one prediction for each gold row, with its source text unchanged")
    return [matched[index] for index in range(len(gold))]


def _key(source: str | None) -> str:
    return " ".join(without_formula_guard(source or "").split())
