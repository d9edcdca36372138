"""The groups, classes, speakers and predictors that the strategies work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.table.columns import BLANK, Categories, CategoryReader, Lines, fill
from biasfix.formats.table.numbers import NumberReader
from biasfix.formats.table.table import Table, quoted

Say = Callable[[str], None]
PREDICTIONS = ("prediction", "predicted", "pred", "predictions", "y_pred", "bias_biased", "bias.biased")
_MOST = 100  # groups or classes


@dataclass(frozen=True)
class Roles:
    groups: list[str]
    label: str
    speaker: str | None

    @classmethod
    def of(cls, table: Table, groups: list[str], label: str, speaker: str | None) -> "Roles":
        *own, last = roles = [*(table.column(group, "--group") for group in groups), table.column(label, "--label")]
        found = table.column(speaker, "--speaker") if speaker else table.find("speaker", "speaker_id")
        if len(set(roles)) < len(roles) or (speaker and found in roles):
            raise BiasfixError("--group, --label and --speaker: each needs a column of its own")
        return cls(own, last, None if found in roles else found)

    @property
    def columns(self) -> list[str]:
        return [*self.groups, self.label, *filter(None, [self.speaker])]


@dataclass(frozen=True)
class Dataset:
    """Its rows are the table's complete ones; `places` has their positions there."""

    groups: Categories
    classes: Categories
    speakers: Categories | None
    predictors: dict[str, np.ndarray]
    places: np.ndarray
    decimal_commas: Sequence[str] = ()  # the predictors that are written with them

    def __len__(self) -> int:
        return len(self.places)


def load(
    table: Table,
    roles: Roles,
    say: Say,
    *,
    drop_blank: bool,
    predictors: Sequence[str] = (),
    numbers: Sequence[str] = (),
    more: CategoryReader | NumberReader | None = None,
) -> Dataset:
    """`numbers` are predictors that must be numeric. `more` is filled in the same pass."""
    keys = [CategoryReader(*roles.groups), CategoryReader(roles.label)]
    keys += [CategoryReader(roles.speaker)] if roles.speaker else []
    readers, lines = [NumberReader(name) for name in dict.fromkeys([*predictors, *numbers])], Lines(table)
    fill(table, lines, more, *keys, *readers)
    columns = [reader.done() for reader in keys]
    if roles.speaker and not numbers and (unknown := (own := columns[2]).codes == BLANK).any():
        say(f"{unknown.sum():,} rows have no {own.column}, and count as one speaker's")
        columns[2] = Categories(own.column, [*own.values, ""], np.where(unknown, len(own.values), own.codes))
    blank = np.array([column.codes == BLANK for column in columns])
    if blank.any():
        row, count = int(blank.any(0).argmax()), int(blank.any(0).sum())
        lacking = " or ".join(column.column for column, own in zip(columns, blank, strict=True) if own.any())
        if not drop_blank:
            raise BiasfixError(
                f"{lines[row]}: no {columns[blank[:, row].argmax()].column} (blank or NA), in the first of {count:,} "
                "incomplete rows; fill them in, or leave them out with --drop-blank"
            )
        say(f"left out {count:,} rows whose {lacking} is blank or NA, the first at {lines[row]}")
    places = np.flatnonzero(~blank.any(0))
    groups, classes, *speakers = (column[places] for column in columns)
    check_count(groups, "--group", 2)
    check_count(classes, "--label", 1 if more else 2)
    values = {own.column: own.numbers() if own.column in numbers else own.predictor() for own in readers}
    if unused := [name for name, own in values.items() if own is None]:
        say(f"not used as predictors, since they are ids, row numbers or free text: {quoted(unused)}")
    used = {name: own[places] for name, own in values.items() if own is not None}
    commas = [own.column for own in readers if own.has_decimal_comma]
    return Dataset(groups, classes, speakers[0] if speakers else None, used, places, commas)


def check_count(categories: Categories, flag: str, fewest: int) -> None:
    if not fewest <= len(values := categories.values) <= _MOST:
        has = f"has only {quoted(values)}" if len(values) == 1 else f"has {len(values):,} different values"
        raise BiasfixError(f"{flag} {categories.column}: it {has}; give a column with {fewest} to {_MOST} categories")
