"""Downsampling the experts' rows, so that a group of people does not predict the verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.formats.table.columns import BLANK, Categories, category_key, cell_of
from biasfix.formats.table.table import quoted
from biasfix.moderation.train.examples import Example, read_examples
from biasfix.stats.downsampling import downsample
from biasfix.stats.strategies import DOWNSAMPLING, Strategy, describe_steps
from biasfix.text.swap.swap import gender_mentioned


@dataclass(frozen=True)
class Balance:
    strategy: Strategy
    column: str = "gender"
    group_of: Callable[[str], str | None] = gender_mentioned

    @classmethod
    def of(cls, name: str, column: str | None, files: list[Path], field: str | None, encoding: str | None) -> "Balance":
        strategy = Strategy.parse(name, "--balance")
        if not set(strategy.steps) <= set(DOWNSAMPLING):
            raise BiasfixError(
                f"--balance {name}: text has no predictors to change; choose from {describe_steps(DOWNSAMPLING)}"
            )
        if column is None:
            return cls(strategy)
        rows = (row for path in files for row in read(path, Source(str(path), quiet=True), None, field, encoding))
        groups: dict[str, str] = {}
        for row, example in zip(rows, read_examples(files, field, encoding), strict=True):
            group = cell_of(row, column)
            for text in filter(None, (example.text, example.rewrite)):  # a rewrite may be added as a clean row
                groups[text] = group if category_key(groups.get(text, group)) == category_key(group) else ""
        if not any(groups.values()):
            raise BiasfixError(f"--balance-by {column}: no row has that field; name the one with each row's group")
        return cls(strategy, column, groups.get)

    def __call__(self, lang: str, examples: list[Example], seed: int, say: Callable[[str], None]) -> list[Example]:
        """Rows of no one group all stay."""
        groups = Categories.of(self.column, [self.group_of(row.text) or "" for row in examples])
        classes = Categories("verdict", ["not biased", "biased"], np.array([int(row.biased) for row in examples]))
        if len(groups.values) < 2:
            raise BiasfixError(
                f"--balance: it needs two groups, and by {self.column} the {lang} rows have "
                f"{quoted(groups.values) or 'none'}; add rows, or name a field of groups with --balance-by"
            )
        rows = grouped = np.flatnonzero(groups.codes != BLANK)
        for step in self.strategy.steps:
            try:
                rows = downsample(step, groups, classes, rows, seed)
            except BiasfixError as error:
                raise BiasfixError(f"--balance, on the {lang} rows: {error}") from error
        say(
            f"{lang}: {self.strategy} kept {len(rows):,} of the {len(grouped):,} rows of {quoted(groups.values)}, "
            f"beside {len(examples) - len(grouped):,} of no one group"
        )
        gone = set(np.setdiff1d(grouped, rows).tolist())
        return [row for number, row in enumerate(examples) if number not in gone]
