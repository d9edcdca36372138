"""The public function `fairness`."""

import math
from collections.abc import Sequence
from pathlib import Path

from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, no_progress
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.table.table import open_table
from biasfix.stats.plotting import check_plot
from biasfix.stats.strategies import TREES, Step, Strategy
from biasfix.tables.fairness.gaps import GapReport
from biasfix.tables.fairness.plots import save_plot
from biasfix.tables.fairness.predictions import measure_predictions
from biasfix.tables.fairness.trials import compare_strategies
from biasfix.tables.rebalance.dataset import DatasetLoader
from biasfix.tables.rebalance.options import Names, StrategyOptions, as_list


def fairness(
    file: StrPath,
    *,
    group: Names,
    label: str,
    prediction: str | None = None,
    threshold: float | None = None,
    positive: str | None = None,
    speaker: str | None = None,
    reference: str | None = None,
    strategy: Names | None = None,
    folds: int = 5,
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
    plot: StrPath | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> GapReport:
    """Measure the gaps between groups in a table's predictions, or in a random forest under each `strategy`.

    The arguments are the options of `biasfix fairness`.
    """
    words = [word.strip().lower() for argument in as_list(strategy) for word in argument.split(",")]
    named = [Strategy.parse(word) for word in words if word != "all"]
    if words and (prediction, threshold, positive) != (None, None, None):
        raise UsageError("--strategy trains its own classifiers", "leave out --prediction, --threshold and --positive")
    if (positive is not None and threshold is None) or not math.isfinite(threshold or 0):
        raise UsageError("--threshold is missing or not valid", "pass the lowest score that means the --positive class")
    if folds < 2:
        raise UsageError(f"--folds {folds}: too few", "pass 2 or more")
    inputs = Inputs([file], encoding=encoding, input_format=input_format, sheet=sheet, separator=separator)
    if plot:
        check_plot(Path(plot), "--plot", inputs.paths)
    with open_table(inputs, as_list(group), "--group") as table:
        loader = DatasetLoader(table, as_list(group), label, speaker)
        options = StrategyOptions(loader, drop, normalise, baselines, ignore, importances, trees, seed)
        options.refuse_unused(Step if "all" in words else [step for item in named for step in item.steps])
        if words:
            report: GapReport = compare_strategies(options, named, "all" in words, folds, reference, progress)
        else:
            report = measure_predictions(loader, prediction, threshold, positive, reference)
    if plot:
        save_plot(report, Path(plot))
    return report
