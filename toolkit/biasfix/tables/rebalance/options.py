"""The options of the strategies, checked against a table: named columns, importances and speakers' baselines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from biasfix.core.arguments import as_list, require_range
from biasfix.core.errors import InputError, UsageError
from biasfix.core.files import StrPath
from biasfix.core.seeds import digest
from biasfix.formats.read.rows import Source
from biasfix.formats.table.columns import BLANK, Categories, CategoryReader, category_key, cell_of
from biasfix.formats.table.numbers import NumberReader
from biasfix.formats.table.table import Table, quoted
from biasfix.stats.metrics import ratio
from biasfix.stats.strategies import BY_IMPORTANCE, CUE_PERCENT, Step, StrategyError
from biasfix.tables.rebalance.dataset import PREDICTION_COLUMNS, DatasetLoader

Names = str | Sequence[str]
Importances = tuple[list[str], np.ndarray]  # the predictors, and one row of their importances for each forest

_PUBLISHED_COLUMNS = {
    Step.DROP_NAMED: ["F0min", "F0max", "F0rangeST", "absSlopeF0"],
    Step.DROP_PITCH_EXTREMES: ["F0min", "F0max"],
    Step.NORMALISE: ["F0min", "F0max"],
}


@dataclass
class StrategyOptions:
    loader: DatasetLoader
    drop: Names | None
    normalise: Names | None
    baselines: StrPath | None
    ignore: Names | None
    importances: StrPath | Sequence[StrPath] | None
    trees: int
    seed: int

    def __post_init__(self) -> None:
        require_range("--trees", self.trees, 1)
        self._table = self.loader.table
        # `resolve` fills these in.
        self.columns: dict[Step, list[str]] = {}
        self.file_importances: dict[Step, Importances] = {}

    def refuse_unused(self, steps: Iterable[Step]) -> None:
        users = {"drop": [Step.DROP_NAMED], "normalise": [Step.NORMALISE], "baselines": [Step.NORMALISE]}
        for option, needed in (users | {"importances": list(BY_IMPORTANCE)}).items():
            if getattr(self, option) and set(needed).isdisjoint(steps):
                raise UsageError(f"--{option}: no strategy here uses it", f"add {needed[0]}, or leave it out")

    def resolve(self, steps: Iterable[Step]) -> None:
        """Find the columns, and read the importances, that these steps need."""
        for step in steps:
            if step in _PUBLISHED_COLUMNS:
                self.columns[step] = self._named_columns(step)
            elif self.importances and step in BY_IMPORTANCE:
                self.file_importances[step] = self._importances_for(step)

    @cached_property
    def predictors(self) -> list[str]:
        table = self._table
        keys = [name if name in table.names else name.partition(".")[0] for name in self.loader.key_columns]
        excluded = {*keys, *map(table.find, PREDICTION_COLUMNS), *table.columns(as_list(self.ignore), "--ignore")}
        return [name for name in table.names if name not in excluded]

    @property
    def signature(self) -> list[str]:
        importances = {step: [names, values.tolist()] for step, (names, values) in self.file_importances.items()}
        baselines = self.baselines and Path(self.baselines).read_bytes()
        choices = [self.columns, importances, baselines, as_list(self.ignore)]
        return [f"seed:{self.seed}", *([f"choices:{digest(choices)[:8]}"] if any(choices) else [])]

    def _named_columns(self, step: Step) -> list[str]:
        if step is Step.NORMALISE and not self.loader.speaker:
            raise StrategyError(f"{step.label}: it needs each row's speaker", "name that column with --speaker")
        option, named = ("--normalise", self.normalise) if step is Step.NORMALISE else ("--drop", self.drop)
        if step is Step.DROP_PITCH_EXTREMES:  # it has no option of its own
            option, named = f"{Step.DROP_NAMED} and --drop", None
        published = _PUBLISHED_COLUMNS[step]
        if not named and not all(self._table.find(name) in self.predictors for name in published):
            message = f"{step.label}: {self._table.source.name} lacks the published predictors ({', '.join(published)})"
            raise StrategyError(message, f"name your own with {option}")
        columns = self._table.columns(as_list(named or published), option)
        if others := [name for name in columns if name not in self.predictors]:
            raise UsageError(f"{option} {others[0]}: groups, labels, speakers and --ignore are not predictors")
        return columns

    def _importances_for(self, step: Step) -> Importances:
        for path in as_list(self.importances):
            names, values = _read_importances(Path(path))
            if (len(values) == 1) == (step in CUE_PERCENT):
                if missing := [name for name in names if self._table.find(name) not in self.predictors]:
                    raise InputError(f"{path}: {self._table.source.name} has no predictor {quoted(missing, 3)}")
                return [self._table.find(name) or name for name in names], values
        needed = "one column, for predicting the group" if step in CUE_PERCENT else "a column for each group"
        raise UsageError(f"--importances: no file suits {step.label}", f"add a file with {needed}")

    def speaker_means(self, speakers: Categories, predictors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """For each column to normalise, each speaker's mean: in the file of baselines, or else in `predictors`."""
        if not self.baselines:
            return {name: _means(predictors[name], speakers) for name in self.columns[Step.NORMALISE]}
        path = Path(self.baselines)
        table = Table(path, Source(str(path)), (speakers.column,), "--speaker")
        speaker_reader = CategoryReader(table.column(speakers.column, "--speaker"))
        readers = {name: NumberReader(table.column(name, "--normalise")) for name in self.columns[Step.NORMALISE]}
        table.scan(speaker_reader.add_row, *(reader.add_row for reader in readers.values()))
        listed = speaker_reader.categories()
        means = {}
        for name, reader in readers.items():
            by_key = dict(zip(map(category_key, listed.values), _means(reader.numbers(), listed), strict=True))
            means[name] = np.array([by_key.get(category_key(speaker), np.nan) for speaker in speakers.values])
            if (unknown := np.isnan(means[name])).any():
                raise InputError(f"{path}: no {name} for speaker {speakers.values[unknown.argmax()]!r}", "add it")
        return means


def _means(values: np.ndarray, speakers: Categories) -> np.ndarray:
    valid = ~np.isnan(values) & (speakers.codes != BLANK)
    codes, size = speakers.codes[valid], len(speakers.values)
    return ratio(np.bincount(codes, values[valid], minlength=size), np.bincount(codes, minlength=size))


def _read_importances(path: Path) -> Importances:
    """Read the column of predictors' names, and every column with the word importance in its heading."""
    table = Table(path, Source(str(path)), ("measure", "predictor", "feature"), "the heading predictor")
    key = table.find(*table.keys)
    readers = [NumberReader(name) for name in table.names if "importance" in name.lower()]
    if key is None or not readers:
        raise InputError(f"{path}: it needs the columns predictor and importance, or importance_GROUP for each group")
    table.scan(*(reader.add_row for reader in readers))
    names = [cell_of(row, key) for row in table.rows()]
    values = np.array([reader.numbers() for reader in readers])
    if np.isnan(values).any() or len(set(names)) < len(names):
        raise InputError(f"{path}: a predictor is repeated, or has no importance", "keep one full row for each")
    return names, values
