"""Which of a user's predictions are right."""

from dataclasses import replace

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.table.columns import BLANK, Categories, CategoryReader, category_key, truth_of
from biasfix.formats.table.numbers import NumberReader
from biasfix.formats.table.table import Table, quoted
from biasfix.tables.rebalance.dataset import PREDICTIONS, Dataset, Roles, Say, check_count, load


def prediction_column(table: Table, roles: Roles, given: str | None) -> str:
    column = table.column(given, "--prediction") if given else table.find(*(n for n in PREDICTIONS if n != roles.label))
    if column is None:
        raise BiasfixError(
            f"{table.source.name}: no column of predictions (it has {quoted(table.names)}); name it with --prediction, "
            "or give --strategy to train on the table"
        )
    if column in roles.columns:
        raise BiasfixError(f"--prediction {column}: that is the group, label or speaker; name the predictions' column")
    return column


def judged(
    table: Table, roles: Roles, column: str, threshold: float | None, positive: str | None, say: Say
) -> tuple[Dataset, np.ndarray]:
    """The rows that have a prediction, and whether each is right."""
    reader = CategoryReader(column) if threshold is None else NumberReader(column)
    data = load(table, roles, say, drop_blank=True, more=reader)
    if isinstance(reader, CategoryReader):
        predicted = _as_classes(reader.done()[data.places], data.classes)
    else:
        scores, code = reader.numbers()[data.places], _positive(data.classes, positive)
        predicted = np.where(np.isnan(scores), BLANK, np.where(scores >= threshold, code, 1 - code))
    right, known = predicted == data.classes.codes, np.flatnonzero(predicted != BLANK)
    if not len(known):
        raise BiasfixError(f"--prediction {column}: every row's is blank; name another column")
    if lacking := len(data) - len(known):
        counts = np.bincount(data.groups.codes[predicted == BLANK])
        whose = ", ".join(
            f"{count:,} {group}" for group, count in zip(data.groups.values, counts, strict=False) if count
        )
        say(f"left out {lacking:,} rows with no {column} ({whose})")
        speakers = data.speakers and data.speakers[known]
        data = replace(data, groups=data.groups[known], classes=data.classes[known], speakers=speakers, places=known)
        check_count(data.groups, "--group", 2)
    if isinstance(reader, CategoryReader) and (foreign := int((predicted >= len(data.classes.values)).sum())):
        say(f"{foreign:,} predictions are of a class that no row has, and count as wrong")
    return data, right[known]


def _as_classes(predictions: Categories, classes: Categories) -> np.ndarray:
    """A value that is no class gets a code beyond theirs. Yes, true and 1 are one."""
    truths = None not in map(truth_of, [*classes.values, *predictions.values])
    key = truth_of if truths else category_key
    codes: dict[object, int] = {key(value): code for code, value in enumerate(classes.values)}
    if len(codes) < len(classes.values):
        raise BiasfixError(
            f"--label {classes.column}: it spells one class in two ways ({quoted(classes.values)}); use one"
        )
    strangers = [value for value in predictions.values if key(value) not in codes]
    scores = any("." in category_key(value) and value.replace(".", "").lstrip("-").isdigit() for value in strangers)
    unused = codes.keys() - set(map(key, predictions.values))
    if strangers and (scores or (unused and not truths)):
        raise BiasfixError(
            f"--prediction {predictions.column}: its values ({quoted(strangers, 3)}) are not the classes of "
            f"{classes.column} ({quoted(classes.values, 4)}); spell them alike, or give --threshold for scores"
        )
    known = [codes.get(key(value), len(classes.values)) for value in predictions.values]
    return np.array([*known, BLANK])[predictions.codes]


def _positive(classes: Categories, given: str | None) -> int:
    truths = list(map(truth_of, classes.values))
    if len(truths) != 2:
        raise BiasfixError(f"--threshold: it needs two classes, and {classes.column} has {quoted(classes.values)}")
    if given is None and set(truths) != {True, False}:
        raise BiasfixError(f"--threshold: say with --positive which of {quoted(classes.values)} a high score means")
    return truths.index(True) if given is None else classes.index(given, "--positive")
