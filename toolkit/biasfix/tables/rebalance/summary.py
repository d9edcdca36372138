"""What a strategy did to a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biasfix.core.version import __version__
from biasfix.formats.table.table import quoted
from biasfix.formats.write.escapes import printable
from biasfix.stats.display import text_table
from biasfix.stats.downsampling import counts_of
from biasfix.stats.strategies import DOWNSAMPLING, Step, Strategy
from biasfix.tables.rebalance.applying import Treated

_FEW = 10  # rows in a cell


@dataclass(frozen=True)
class Summary:
    strategy: Strategy
    treated: Treated
    settings: list[str]

    @property
    def cells(self) -> list[dict[str, Any]]:
        data, after = self.treated.data, self.treated.counts
        before = counts_of(data.groups, data.classes, np.arange(len(data)))
        return [
            {"group": group, "label": label, "before": int(before[row, column]), "after": int(after[row, column])}
            for row, group in enumerate(data.groups.values)
            for column, label in enumerate(data.classes.values)
        ]

    @property
    def notes(self) -> list[str]:
        notes, steps, groups = [], set(self.strategy.steps), self.treated.data.groups
        if few := [cell for cell in self.cells if cell["after"] < _FEW]:
            notes.append(f"{len(few)} of the cells have under {_FEW} rows, which is little to learn from.")
        sizes = np.bincount(groups.codes)
        if steps & {Step.TRIM_SMALLER, Step.TRIM_LARGER, Step.COPY_SMALLER} and (sizes == sizes.min()).sum() > 1:
            notes.append(f"The groups are of one size, so {groups.values[sizes.argmin()]!r} counts as the smaller.")
        if steps - {*DOWNSAMPLING, Step.NORMALISE} and not self.treated.dropped:
            notes.append("No predictor met the strategy's rule, so none was dropped.")
        return notes

    @property
    def signature(self) -> str:
        data = self.treated.data
        parts = [f"strategy:{self.strategy.code}", f"group:{data.groups.column}", f"label:{data.classes.column}"]
        return "|".join(["rebalance", *parts, *self.settings, f"rows:{len(data)}", f"biasfix:{__version__}"])

    def to_dict(self) -> dict[str, Any]:
        return {
            "score": len(self.treated.rows),
            "signature": self.signature,
            "strategy": self.strategy.name,
            "code": self.strategy.code,
            "cells": self.cells,
            "dropped": list(self.treated.dropped),
            "normalised": list(self.treated.changed),
            "notes": self.notes,
        }

    def __str__(self) -> str:
        treated, data = self.treated, self.treated.data
        rows = [[data.groups.column, data.classes.column, "Before", "After"]]
        rows += [[cell["group"], cell["label"], f"{cell['before']:,}", f"{cell['after']:,}"] for cell in self.cells]
        lines = [f"{self.strategy} kept {len(treated.rows):,} of {len(data):,} rows", "", *text_table(rows), ""]
        lines += [f"Dropped {len(treated.dropped)}: {quoted(treated.dropped, 50)}"] if treated.dropped else []
        lines += [f"Normalised: {quoted(list(treated.changed), 50)}"] if treated.changed else []
        return printable("\n".join([*lines, *self.notes, self.signature]))
