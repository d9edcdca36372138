"""Pairing predictions with gold rows. No row is dropped in silence."""

from collections import defaultdict, deque

from biasfix.core.errors import BiasfixError
from biasfix.formats.write.escapes import without_formula_guard
from biasfix.moderation.evaluate.answers import FIELDS, Answer, Task


def _key(source: str | None) -> str:
    return " ".join(without_formula_guard(source or "").split())


def align(predictions: list[Answer], gold: list[Answer], task: Task) -> list[tuple[Answer, Answer]]:
    """(prediction, gold) for each gold row that answers `task`, in the gold's order.

    Predictions may cover all gold rows, or just those. A text that the gold repeats is paired in order of appearance.
    """
    wanted = [row for row in gold if row.answers(task)]
    covered = wanted if len(predictions) <= len(wanted) else gold
    counts = f"{len(predictions)} predictions, {len(covered)} gold rows"
    sourceless = [row for row in predictions if row.source is None]
    if not sourceless:
        matched = _by_text(predictions, covered, counts)
    elif len(sourceless) < len(predictions):
        raise BiasfixError(f"{sourceless[0].place}: no source text, which other rows have ({counts}); add it")
    elif len(predictions) != len(covered):
        first = max(predictions, covered, key=len)[min(len(predictions), len(covered))]
        raise BiasfixError(f"{first.place}: nothing to pair it with ({counts}); give one prediction for each gold row")
    else:
        texts = {_key(row.source) for row in gold} - {""}
        if found := [(row.place, name) for row in predictions for name, text in row.spare if _key(text) in texts]:
            place, name = found[0]
            raise BiasfixError(f"{place}: its source text seems to be in {name!r}; add --field {name}")
        matched = predictions
    pairs = [(given, row) for given, row in zip(matched, covered, strict=True) if row.answers(task)]
    if silent := [given for given, _ in pairs if not given.answers(task)]:
        raise BiasfixError(
            f"{silent[0].place}: no `{FIELDS[task][0]}` ({len(silent)} of {len(pairs)} predictions lack it); fill it in"
        )
    return pairs


def _by_text(predictions: list[Answer], gold: list[Answer], counts: str) -> list[Answer]:
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, row in enumerate(gold):
        waiting[_key(row.source)].append(index)
    matched: dict[int, Answer] = {}
    faults: dict[str, list[Answer]] = {"extra": [], "repeated": []}
    for row in predictions:
        if places := waiting.get(_key(row.source)):
            matched[places.popleft()] = row
        else:
            faults["extra" if places is None else "repeated"].append(row)
    faults["missing"] = [row for index, row in enumerate(gold) if index not in matched]
    if found := {kind: rows for kind, rows in faults.items() if rows}:
        kind, (first, *_) = next(iter(found.items()))
        what = {"extra": "is not in the gold", "repeated": "is repeated", "missing": "has no prediction"}[kind]
        tally = ", ".join(f"{len(rows)} {kind}" for kind, rows in found.items())
        raise BiasfixError(
            f"{first.place}: {(first.source or '')[:40]!r} {what} ({counts}: {tally}); "
            "give one prediction for each gold row, with its source text unchanged"
        )
    return [matched[index] for index in range(len(gold))]
