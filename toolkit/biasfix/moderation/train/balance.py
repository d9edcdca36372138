"""Downsampling the experts' rows, so that the group of people in a row does not predict its verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from biasfix.core.errors import InputError, UsageError
from biasfix.core.progress import log
from biasfix.formats.table.columns import BLANK, NA, Categories, category_key, cell_of
from biasfix.formats.table.spellings import meaning_of_na
from biasfix.formats.table.table import quoted
from biasfix.moderation.train.examples import Example, Files, rows_with_examples
from biasfix.stats.downsampling import downsample
from biasfix.stats.strategies import DOWNSAMPLING, Strategy, StrategyError, describe_steps
from biasfix.text.swap.swap import gender_mentioned


@dataclass(frozen=True)
class Balance:
    strategy: Strategy
    column: str = "gender"
    group_of: Callable[[str], str | None] = gender_mentioned

    @classmethod
    def parse(cls, name: str, column: str | None, files: Files, field: str | None, encoding: str | None) -> "Balance":
        strategy = Strategy.parse(name, "--balance")
        if not set(strategy.steps) <= set(DOWNSAMPLING):
            hint = f"choose from {describe_steps(DOWNSAMPLING)}"
            raise UsageError(f"--balance {name}: text has no predictors to change", hint)
        if column is None:
            return cls(strategy)
        groups: dict[str, str] = {}  # by text; a text that is in two groups gets neither
        for row, example in rows_with_examples(files, field, encoding, quiet=True):
            group = cell_of(row, column, keep_na=True)
            for text in filter(None, (example.text, example.rewrite)):  # a rewrite may be added as a clean row
                groups[text] = group if category_key(groups.get(text, group)) == category_key(group) else ""
        if not any(groups.values()):
            raise InputError(f"--balance-by {column}: no row has that field", "name the one with each row's group")
        return cls(strategy, column, groups.get)

    def downsample(self, examples: list[Example], lang: str, seed: int) -> list[Example]:
        """The rows of `lang` that the strategy keeps. Rows without a group all stay."""
        examples = [row for row in examples if row.lang == lang]
        groups = Categories.of(self.column, [self.group_of(row.text) or "" for row in examples])
        if meaning_of_na([value for value in groups.values if value.lower() != NA]) != "value":
            groups = groups.without_na()
        classes = Categories("verdict", ["not biased", "biased"], np.array([int(row.biased) for row in examples]))
        names = quoted(groups.values) or "none"
        if len(groups.values) < 2:
            message = f"--balance: it needs two groups, and by {self.column} the {lang} rows have {names}"
            raise InputError(message, "add rows, or name a field of groups with --balance-by")
        kept = grouped = np.flatnonzero(groups.codes != BLANK)
        for step in self.strategy.steps:
            try:
                kept = downsample(step, groups, classes, kept, seed)
            except StrategyError as error:
                raise InputError(f"--balance, on the {lang} rows: {error.message}", error.hint) from error
        log.info(
            f"{lang}: {self.strategy} kept {len(kept):,} of the {len(grouped):,} rows of {names}, "
            f"and the {len(examples) - len(grouped):,} rows without a group"
        )
        dropped = set(np.setdiff1d(grouped, kept).tolist())
        return [row for index, row in enumerate(examples) if index not in dropped]
