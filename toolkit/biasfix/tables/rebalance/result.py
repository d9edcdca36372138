"""What a strategy did to a table."""

from typing import Any

import numpy as np

from biasfix.core.version import signature
from biasfix.formats.table.table import quoted
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import text_table
from biasfix.stats.downsampling import cell_counts
from biasfix.stats.strategies import DOWNSAMPLING, Step, Strategy
from biasfix.tables.rebalance.apply import TrainingSet

_FEW_ROWS = 10  # in a cell


class RebalanceResult:
    """Each cell's rows before and after, and the changed predictors. `str()` is the command's report."""

    def __init__(self, strategy: Strategy, training: TrainingSet, settings: list[str]) -> None:
        self._strategy, self._training = strategy, training
        groups, classes, rows = training.data.groups, training.data.classes, len(training.data)
        before, after = cell_counts(groups, classes, np.arange(rows)).tolist(), training.counts.tolist()
        self.cells: list[dict[str, Any]] = [
            {"group": group, "label": label, "before": before[row][column], "after": after[row][column]}
            for row, group in enumerate(groups.values)
            for column, label in enumerate(classes.values)
        ]
        columns = f"group:{groups.column}", f"label:{classes.column}"
        self.signature = signature("rebalance", f"strategy:{strategy.code}", *columns, *settings, f"rows:{rows}")

    @property
    def notes(self) -> list[str]:
        steps, groups = set(self._strategy.steps), self._training.data.groups
        notes = []
        if small := sum(cell["after"] < _FEW_ROWS for cell in self.cells):
            notes.append(f"{small} of the cells have under {_FEW_ROWS} rows, which is little to learn from.")
        sizes = np.bincount(groups.codes)
        if steps & {Step.TRIM_SMALLER, Step.TRIM_LARGER, Step.MATCH_SMALLER} and (sizes == sizes.min()).sum() > 1:
            notes.append(f"The groups are of one size, so {groups.values[sizes.argmin()]!r} counts as the smaller.")
        if steps - {*DOWNSAMPLING, Step.NORMALISE} and not self._training.dropped:
            notes.append("No predictor met the strategy's rule, so none was dropped.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {
            "score": len(self._training.rows),
            "signature": self.signature,
            "strategy": self._strategy.name,
            "code": self._strategy.code,
            "cells": self.cells,
            "dropped": list(self._training.dropped),
            "normalised": list(self._training.normalised),
            "notes": self.notes,
        }

    def __str__(self) -> str:
        training, data = self._training, self._training.data
        rows = [[data.groups.column, data.classes.column, "Before", "After"]]
        rows += [[cell["group"], cell["label"], f"{cell['before']:,}", f"{cell['after']:,}"] for cell in self.cells]
        lines = [f"{self._strategy} kept {len(training.rows):,} of {len(data):,} rows", "", *text_table(rows), ""]
        if training.dropped:
            lines.append(f"Dropped {len(training.dropped)}: {quoted(training.dropped, limit=50)}")
        if training.normalised:
            lines.append(f"Normalised: {quoted(list(training.normalised), limit=50)}")
        return printable("\n".join([*lines, *self.notes, self.signature]))
