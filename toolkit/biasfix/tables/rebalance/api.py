"""The public function `rebalance`, and its result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.core.arguments import as_list, public_function
from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.core.version import signature
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import SUFFIXES, Format, suffix_of
from biasfix.formats.table.table import open_table, quoted
from biasfix.formats.write.destination import reserved
from biasfix.formats.write.escapes import printable
from biasfix.formats.write.targets import Target, file_target
from biasfix.stats.display import text_table
from biasfix.stats.downsampling import cell_counts
from biasfix.stats.strategies import BY_IMPORTANCE, DOWNSAMPLING, TREES, Step, Strategy
from biasfix.tables.rebalance.apply import Rebalancer, TrainingSet
from biasfix.tables.rebalance.dataset import DatasetLoader
from biasfix.tables.rebalance.options import Names, StrategyOptions
from biasfix.tables.rebalance.save import save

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


@public_function
def rebalance(
    file: StrPath,
    *,
    group: Names,
    label: str,
    strategy: Names,
    speaker: str | None = None,
    na: str | None = None,
    drop_blank: bool = False,
    drop: Names | None = None,
    normalise: Names | None = None,
    baselines: StrPath | None = None,
    ignore: Names | None = None,
    importances: StrPath | Sequence[StrPath] | None = None,
    trees: int = TREES,
    encoding: str | None = None,
    input_format: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    output: StrPath | None = None,
    output_format: str | None = None,
    seed: int = 0,
) -> RebalanceResult:
    """Remove rows or predictors from a training table by `strategy`, and write the rest to `output`.

    The arguments are the options of `biasfix rebalance`. With no `output`, nothing is written.
    """
    chosen = Strategy.parse("+".join(as_list(strategy)).replace(",", "+"))
    inputs = Inputs([file], encoding=encoding, input_format=input_format, sheet=sheet, separator=separator)
    protected = [*inputs.paths, *map(Path, as_list(importances) + as_list(baselines))]
    target = _target(Path(output), output_format, protected) if output else None
    with reserved(target.path if target else None, protected), open_table(inputs, as_list(group), "--group") as table:
        loader = DatasetLoader(table, as_list(group), label, speaker, na)
        options = StrategyOptions(loader, drop, normalise, baselines, ignore, importances, trees, seed)
        options.refuse_unused(chosen.steps)
        options.resolve(chosen.steps)
        fits_forests = any(step in BY_IMPORTANCE for step in chosen.steps) and not importances
        predictors = options.predictors if fits_forests else []
        normalised = options.columns.get(Step.NORMALISE, [])
        if target and not target.format:
            target = file_target(target.path, table.source.format, protected)
        data = loader.load(predictors, normalised, drop_blank=drop_blank, with_speakers=bool(normalised))
        rebalancer = Rebalancer(data, options, np.arange(len(data)))
        if fits_forests:
            rebalancer.check(chosen)
        training = rebalancer.apply(chosen)
        if target:
            save(table, training, target, protected)
    return RebalanceResult(chosen, training, options.signature + ([f"trees:{trees}"] if fits_forests else []))


def _target(output: Path, output_format: str | None, inputs: list[Path]) -> Target:
    name = output_format or SUFFIXES.get(suffix_of(output))
    if name and (name == Format.TEXT or name not in list(Format)):
        raise UsageError(f"a table cannot be written as {name}", "use csv, tsv, xlsx, parquet, json or jsonl")
    return file_target(output, Format(name) if name else None, inputs)
