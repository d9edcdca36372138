"""The public function `fairness`, and measuring the predictions that a table already has."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from biasfix.core.arguments import as_list, public_function, require_range
from biasfix.core.errors import InputError, UsageError
from biasfix.core.files import StrPath
from biasfix.core.locks import exclusive
from biasfix.core.progress import Progress, no_progress
from biasfix.formats.read.cells import verdict_of
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.table.columns import BLANK, Categories, CategoryReader, category_key
from biasfix.formats.table.numbers import NumberReader
from biasfix.formats.table.spellings import find_twins
from biasfix.formats.table.table import open_table, quoted
from biasfix.stats.plotting import check_plot
from biasfix.stats.strategies import TREES
from biasfix.tables.fairness.comparison import compare_strategies
from biasfix.tables.fairness.gaps import GapReport, group_metrics, reference_group
from biasfix.tables.fairness.plots import save_plot
from biasfix.tables.rebalance.dataset import PREDICTION_COLUMNS, Dataset, DatasetLoader, check_categories
from biasfix.tables.rebalance.options import Names, StrategyOptions

_MAX_CHECKED = 100  # unknown predictions; a column of scores or of free text has one for each row


@public_function
def fairness(
    file: StrPath,
    *,
    group: Names,
    label: str,
    prediction: str | None = None,
    threshold: float | None = None,
    positive: str | None = None,
    speaker: str | None = None,
    na: str | None = None,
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
    names = [name.strip().lower() for argument in as_list(strategy) for name in argument.split(",")]
    if names and (prediction, threshold, positive) != (None, None, None):
        raise UsageError("--strategy trains its own classifiers", "leave out --prediction, --threshold and --positive")
    if (positive is not None and threshold is None) or not math.isfinite(threshold or 0):
        raise UsageError("--threshold is missing or not valid", "pass the lowest score that means the --positive class")
    require_range("--folds", folds, 2)
    inputs = Inputs([file], encoding=encoding, input_format=input_format, sheet=sheet, separator=separator)
    if plot:
        check_plot(Path(plot), "--plot", inputs.paths)
    with exclusive(plot), open_table(inputs, as_list(group), "--group") as table:
        loader = DatasetLoader(table, as_list(group), label, speaker, na)
        options = StrategyOptions(loader, drop, normalise, baselines, ignore, importances, trees, seed)
        if names:
            report: GapReport = compare_strategies(options, names, folds, reference, progress)
        else:
            options.refuse_unused([])
            report = _measure_predictions(loader, prediction, threshold, positive, reference)
        if plot:
            save_plot(report, Path(plot))
    return report


def _measure_predictions(
    loader: DatasetLoader, name: str | None, threshold: float | None, positive: str | None, reference: str | None
) -> GapReport:
    column = _prediction_column(loader, name)
    reader = CategoryReader(column) if threshold is None else NumberReader(column)
    data = loader.load(predictions=reader)
    if isinstance(reader, CategoryReader):
        predictions = reader.categories()[data.positions]
        predicted = _class_codes(
            predictions.without_na() if data.classes.na_code is None else predictions, data.classes
        )
    else:
        scores = reader.numbers()[data.positions]
        if reader.has_percent_signs and threshold is not None and 0 < threshold < 1:
            hint = f"pass {100 * threshold:g} for {100 * threshold:g}%, or remove the percent signs"
            raise UsageError(f"--threshold {threshold:g}: {column} is in percent", hint)
        code = _positive_code(data.classes, positive)
        predicted = np.where(np.isnan(scores), BLANK, np.where(scores >= threshold, code, 1 - code))
    rows = np.flatnonzero(predicted != BLANK)
    if not len(rows):
        raise InputError(f"--prediction {column}: it is blank in every row", "name another column")
    if missing := len(data) - len(rows):
        counts = zip(*np.unique(data.groups.codes[predicted == BLANK], return_counts=True), strict=True)
        by_group = ", ".join(f"{count:,} {data.groups.values[group]}" for group, count in counts)
        loader.warn(f"left out {missing:,} rows with no {column} ({by_group})")
    predicted, gold = predicted[rows], data.classes.codes[rows]
    if threshold is None and (unknown := np.isin(predicted, gold, invert=True).sum()):
        loader.warn(f"{unknown:,} predictions are of a class that no row has, and count as wrong")
    speakers = data.speakers and data.speakers[rows]
    data = Dataset(data.groups[rows], data.classes[rows], speakers, predictors={}, positions=data.positions[rows])
    check_categories(data.groups, "--group", minimum=2)
    metrics = group_metrics(data, predicted == gold, reference_group(data.groups, reference))
    setting = f"prediction:{column}" + ("" if threshold is None else f">={threshold:g}")
    return GapReport(data, metrics, [setting], loader.warnings)


def _prediction_column(loader: DatasetLoader, name: str | None) -> str:
    table = loader.table
    defaults = [default for default in PREDICTION_COLUMNS if default != loader.label]
    column = table.column(name, "--prediction") if name else table.find(*defaults)
    if column is None:
        message = f"{table.source.name}: no column of predictions (it has {quoted(table.names)})"
        raise InputError(message, "name it with --prediction, or pass --strategy to train on the table")
    if column in loader.key_columns:
        raise UsageError(f"--prediction {column}: that is the group, label or speaker", "name another column")
    return column


def _class_codes(predictions: Categories, classes: Categories) -> np.ndarray:
    """Each prediction as the code of a class. Yes, true and 1 are equal, and any unknown value gets one new code."""
    is_boolean = None not in map(_as_boolean, [*classes.values, *predictions.values])
    key = _as_boolean if is_boolean else category_key
    codes: dict[object, int] = {key(value): code for code, value in enumerate(classes.values)}
    if len(codes) < len(classes.values):
        message = f"--label {classes.column}: it spells one class in two ways ({quoted(classes.values)})"
        raise InputError(message, "use one spelling")
    unknown = [value for value in predictions.values if key(value) not in codes]
    are_scores = any("." in category_key(value) and value.replace(".", "").lstrip("-").isdigit() for value in unknown)
    if strays := [value for value in unknown[:_MAX_CHECKED] if find_twins([*classes.values, value])]:
        message = f"--prediction {predictions.column}: {quoted(strays, limit=3)} seems to be a class, spelled otherwise"
        raise InputError(message, f"spell it as in {classes.column} ({quoted(classes.values, limit=4)})")
    never_predicted = codes.keys() - set(map(key, predictions.values))
    if are_scores or (unknown and never_predicted and not is_boolean):
        values, expected = quoted(unknown, limit=3), f"{classes.column} ({quoted(classes.values, limit=4)})"
        message = f"--prediction {predictions.column}: its values ({values}) are not the classes of {expected}"
        raise InputError(message, "spell them alike, or pass --threshold for scores")
    new_codes = [codes.get(key(value), len(classes.values)) for value in predictions.values]
    return np.array([*new_codes, BLANK])[predictions.codes]  # the extra last item maps BLANK to itself


def _positive_code(classes: Categories, positive: str | None) -> int:
    if len(classes.values) != 2:
        raise UsageError(f"--threshold: it needs two classes, and {classes.column} has {quoted(classes.values)}")
    if positive is not None:
        return classes.index(positive, "--positive")
    if set(booleans := list(map(_as_boolean, classes.values))) != {True, False}:
        raise UsageError(f"--threshold: a high score could mean either of {quoted(classes.values)}", "pass --positive")
    return booleans.index(True)


def _as_boolean(text: str) -> bool | None:
    try:
        return verdict_of(text)
    except ValueError:
        return None
