"""The public function `rebalance`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import SUFFIXES, Format, suffix_of
from biasfix.formats.table.table import open_table
from biasfix.formats.write.targets import Target, file_target
from biasfix.stats.strategies import BY_IMPORTANCE, TREES, Step, Strategy
from biasfix.tables.rebalance.apply import Rebalancer
from biasfix.tables.rebalance.dataset import DatasetLoader
from biasfix.tables.rebalance.options import Names, StrategyOptions, as_list
from biasfix.tables.rebalance.result import RebalanceResult
from biasfix.tables.rebalance.save import save


def rebalance(
    file: StrPath,
    *,
    group: Names,
    label: str,
    strategy: Names,
    speaker: str | None = None,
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
    with open_table(inputs, as_list(group), "--group") as table:
        loader = DatasetLoader(table, as_list(group), label, speaker)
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
