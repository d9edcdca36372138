"""Reading the groups, classes, speakers and predictors of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasfix.core.arguments import require_choice
from biasfix.core.errors import InputError, UsageError
from biasfix.core.progress import log
from biasfix.formats.read.rows import place
from biasfix.formats.table.columns import BLANK, Categories, CategoryReader
from biasfix.formats.table.numbers import NumberReader
from biasfix.formats.table.spellings import NA_MEANINGS, find_twins, meaning_of_na
from biasfix.formats.table.table import Table, quoted

PREDICTION_COLUMNS = ("prediction", "predicted", "pred", "predictions", "y_pred", "bias_biased", "bias.biased")
_MAX_CATEGORIES = 100  # groups, or classes


@dataclass(frozen=True)
class Dataset:
    """The rows of a table that have a group and a class."""

    groups: Categories
    classes: Categories
    speakers: Categories | None
    predictors: dict[str, np.ndarray]
    positions: np.ndarray  # of these rows in the table
    decimal_commas: Sequence[str] = ()  # the predictors that are written with a decimal comma

    def __len__(self) -> int:
        return len(self.positions)


class DatasetLoader:
    """Finds the group, label and speaker columns of a table, and loads its rows."""

    def __init__(self, table: Table, groups: list[str], label: str, speaker: str | None, na: str | None) -> None:
        require_choice("--na", na, NA_MEANINGS, optional=True)
        self.table, self.na = table, na
        self.groups = [table.column(group, "--group") for group in groups]
        self.label = table.column(label, "--label")
        self.speaker = table.column(speaker, "--speaker") if speaker else table.find("speaker", "speaker_id")
        if not speaker and self.speaker in (*self.groups, self.label):
            self.speaker = None
        self.key_columns = [*self.groups, self.label, *filter(None, [self.speaker])]
        if len(set(self.key_columns)) < len(self.key_columns):
            raise UsageError("--group, --label and --speaker name the same column", "pass a different one to each")
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        """Log a warning, and keep it for the report."""
        self.warnings.append(message)
        log.warning(message)

    def load(
        self,
        predictors: Sequence[str] = (),
        normalised: Sequence[str] = (),
        *,
        drop_blank: bool = True,
        with_speakers: bool = True,
        predictions: CategoryReader | NumberReader | None = None,
    ) -> Dataset:
        """Read the table once, and fill `predictions` too. The `normalised` columns need numbers and speakers."""
        key_readers = [CategoryReader(name) for name in self.key_columns if with_speakers or name != self.speaker]
        readers = {name: NumberReader(name) for name in [*predictors, *normalised]}
        lines = self.table.scan(*(item.add_row for item in [*key_readers, *readers.values(), predictions] if item))
        keys = [self._checked(reader.categories(), lines) for reader in key_readers]
        keys[: len(self.groups)] = [Categories.intersection(keys[: len(self.groups)])]
        if not normalised:
            keys[2:] = map(self._with_blank_speaker, keys[2:])
        positions = self._complete_rows(keys, lines, drop_blank)
        groups, classes, *speakers = (key[positions] for key in keys)
        check_categories(groups, "--group", minimum=2)
        check_categories(classes, "--label", minimum=1 if predictions else 2)
        columns = {name: item.numbers() if name in normalised else item.predictor() for name, item in readers.items()}
        if unused := [name for name, values in columns.items() if values is None]:
            self.warn(f"not used as predictors, since they are ids, row numbers or free text: {quoted(unused)}")
        used = {name: values[positions] for name, values in columns.items() if values is not None}
        commas = [name for name, reader in readers.items() if reader.has_decimal_comma]
        return Dataset(groups, classes, speakers[0] if speakers else None, used, positions, commas)

    def _checked(self, key: Categories, lines: Sequence[int]) -> Categories:
        """Settle what NA means in a column, and refuse a category that is spelled in two ways."""

        def first(code: int) -> str:
            where = place(self.table.source, lines[int((key.codes == code).argmax())])
            return f"{where}: {key.column} is {quoted([key.values[code]])}"

        if (code := key.na_code) is not None:
            meaning = self.na or meaning_of_na(others := key.values[:code] + key.values[code + 1 :])
            if meaning is None and key.column in self.groups:
                message = f"{first(code)}, which beside {quoted(others, 4)} could be a group or a missing value"
                raise InputError(message, "pass --na value or --na missing")
            if meaning != "value":
                key = key.without_na()
            elif not self.na:
                self.warn(f"NA counts as a value of {key.column}, whose others are codes; if not, pass --na missing")
        if key.column != self.speaker and (twins := find_twins(key.values)):
            stray, usual = sorted(twins, key=key.counts.__getitem__)
            message = f"{first(stray)}, which seems to be a stray spelling of {quoted([key.values[usual]])}"
            raise InputError(message, "spell them alike, or give them names that differ more")
        return key

    def _with_blank_speaker(self, speakers: Categories) -> Categories:
        if (blank := speakers.codes == BLANK).any():
            self.warn(f"{blank.sum():,} rows have no {speakers.column}, and count as one speaker's")
        codes = np.where(blank, len(speakers.values), speakers.codes)
        return Categories(speakers.column, [*speakers.values, ""], codes)

    def _complete_rows(self, keys: list[Categories], lines: Sequence[int], drop_blank: bool) -> np.ndarray:
        blank = np.array([key.codes == BLANK for key in keys])
        if count := (incomplete := blank.any(0)).sum():
            first = int(incomplete.argmax())
            where = place(self.table.source, lines[first])
            if not drop_blank:
                column = keys[blank[:, first].argmax()].column
                message = f"{where}: no {column} (blank or NA), in the first of {count:,} incomplete rows"
                raise InputError(message, "fill them in, or leave them out with --drop-blank")
            columns = " or ".join(key.column for key in keys if BLANK in key.codes)
            self.warn(f"left out {count:,} rows whose {columns} is blank or NA, the first at {where}")
        return np.flatnonzero(~incomplete)


def check_categories(categories: Categories, option: str, minimum: int) -> None:
    if not minimum <= len(values := categories.values) <= _MAX_CATEGORIES:
        content = f"only {quoted(values)}" if len(values) == 1 else f"{len(values):,} different values"
        hint = f"pass a column with {minimum} to {_MAX_CATEGORIES} categories"
        raise InputError(f"{option} {categories.column}: it has {content}", hint)
