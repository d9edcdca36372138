"""What the strategies are told beside the table: columns by name, importances and speakers' baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import digest
from biasfix.formats.read.rows import Source
from biasfix.formats.table.columns import Categories, CategoryReader, category_key, cell_of, fill
from biasfix.formats.table.numbers import NumberReader
from biasfix.formats.table.table import Table, quoted
from biasfix.stats.strategies import BY_NAME, CUES, DIFFERING, TREES, Step, Strategy
from biasfix.tables.rebalance.dataset import PREDICTIONS, Roles

_EXTREMES = ("F0min", "F0max")
_PITCH = {
    Step.NAMED: (*_EXTREMES, "F0rangeST", "absSlopeF0"),
    Step.PITCH_EXTREMES: _EXTREMES,
    Step.NORMALISE: _EXTREMES,
}
Importances = tuple[list[str], np.ndarray]


@dataclass(frozen=True)
class StrategyOptions:
    """As the user gave them."""

    drop: Sequence[str] = ()
    normalise: Sequence[str] = ()
    ignore: Sequence[str] = ()
    importances: Sequence[Path] = ()
    baselines: Path | None = None
    trees: int = TREES
    seed: int = 0

    def check_used(self, steps: set[Step]) -> None:
        uses = {
            "--drop": (self.drop, (Step.NAMED,)),
            "--normalise": (self.normalise, (Step.NORMALISE,)),
            "--baselines": (self.baselines, (Step.NORMALISE,)),
            "--importances": (self.importances, (*CUES, *DIFFERING)),
        }
        for flag, (given, users) in uses.items():
            if given and steps.isdisjoint(users):
                raise BiasfixError(f"{flag}: no strategy here uses it; add {users[0]}, or leave it out")


@dataclass
class Needs:
    """The choices, checked against a table."""

    table: Table
    roles: Roles
    choices: StrategyOptions
    columns: dict[Step, list[str]] = field(default_factory=dict)
    importances: dict[Step, Importances] = field(default_factory=dict)

    def add(self, step: Step) -> None:
        if step in _PITCH:
            self.columns[step] = self._named(step)
        elif self.choices.importances and step in (*CUES, *DIFFERING):
            self.importances[step] = self._importances(step)

    @cached_property
    def predictors(self) -> list[str]:
        roles = [name if name in self.table.names else name.partition(".")[0] for name in self.roles.columns]
        others = {*roles, *map(self.table.find, PREDICTIONS), *self.table.columns(self.choices.ignore, "--ignore")}
        return [name for name in self.table.names if name not in others]

    @property
    def signature(self) -> list[str]:
        given = {step: [names, values.tolist()] for step, (names, values) in self.importances.items()}
        baselines = self.choices.baselines and self.choices.baselines.read_bytes()
        told = [self.columns, given, baselines, self.choices.ignore]
        return [f"seed:{self.choices.seed}", *([f"choices:{digest(told)[:8]}"] if any(told) else [])]

    def _named(self, step: Step) -> list[str]:
        flag, given = ("--drop", self.choices.drop) if step in BY_NAME else ("--normalise", self.choices.normalise)
        if step is Step.PITCH_EXTREMES:
            flag, given = f"{Step.NAMED} and --drop", ()
        if step is Step.NORMALISE and not self.roles.speaker:
            raise BiasfixError(f"{Strategy((step,))}: it works speaker by speaker; name their column with --speaker")
        if not given and not all(map(self.table.find, _PITCH[step])):
            raise BiasfixError(
                f"{Strategy((step,))}: {self.table.source.name} lacks the published columns "
                f"({', '.join(_PITCH[step])}); name your own with {flag}"
            )
        names = self.table.columns(given or _PITCH[step], flag)
        if others := [name for name in names if name not in self.predictors]:
            raise BiasfixError(f"{flag} {others[0]}: groups, labels, speakers and --ignore are not predictors")
        return names

    def _importances(self, step: Step) -> Importances:
        for path in self.choices.importances:
            names, values = _read_importances(path)
            if (len(values) == 1) == (step in CUES):
                known = set(self.predictors)
                if missing := [name for name in names if self.table.find(name) not in known]:
                    raise BiasfixError(f"{path}: {self.table.source.name} has no predictor {quoted(missing, 3)}")
                return [self.table.find(name) or name for name in names], values
        needed = "one column of importances, for telling the group" if step in CUES else "a column for each group"
        raise BiasfixError(f"--importances: {Strategy((step,))} needs a file with {needed}")

    def baselines(self, speakers: Categories) -> dict[str, np.ndarray]:
        """For each column to normalise, each speaker's mean in the file of baselines."""
        if not (path := self.choices.baselines):
            return {}
        table = Table(path, Source(str(path)), (speakers.column,), "--speaker")
        names = self.columns[Step.NORMALISE]
        who = CategoryReader(table.column(speakers.column, "--speaker"))
        readers = [NumberReader(table.column(name, "--normalise")) for name in names]
        fill(table, who, *readers)
        found, means = who.done(), {}
        for name, reader in zip(names, readers, strict=True):
            own = dict(zip(map(category_key, found.values), speaker_means(reader.numbers(), found), strict=True))
            means[name] = np.array([own.get(category_key(speaker), np.nan) for speaker in speakers.values])
            if (unknown := np.isnan(means[name])).any():
                raise BiasfixError(f"{path}: no {name} for speaker {speakers.values[unknown.argmax()]!r}; add it")
        return means


def speaker_means(values: np.ndarray, speakers: Categories) -> np.ndarray:
    known, size = ~np.isnan(values) & (speakers.codes >= 0), len(speakers.values)
    with np.errstate(invalid="ignore"):
        return np.bincount(speakers.codes[known], values[known], size) / np.bincount(speakers.codes[known], None, size)


def _read_importances(path: Path) -> Importances:
    """A column of predictors' names, and those whose headings hold the word importance."""
    table = Table(path, Source(str(path)), ("measure", "predictor", "feature"), "the heading predictor")
    key = table.find("measure", "predictor", "feature")
    readers = [NumberReader(name) for name in table.names if "importance" in name.lower()]
    if key is None or not readers:
        raise BiasfixError(f"{path}: give the columns predictor and importance, or importance_GROUP for each group")
    fill(table, *readers)
    names, values = [cell_of(row, key) for row in table.rows()], np.array([own.numbers() for own in readers])
    if np.isnan(values).any() or len(set(names)) < len(names):
        raise BiasfixError(f"{path}: a predictor is there twice, or has no importance; give each one full row")
    return names, values
