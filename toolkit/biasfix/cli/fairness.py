"""The fairness command."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from biasfix.cli import options
from biasfix.cli import table_options as shared
from biasfix.cli.messages import say, step_progress
from biasfix.core.errors import BiasfixError
from biasfix.stats.strategies import TREES, Step, Strategy

if TYPE_CHECKING:
    from biasfix.tables.fairness.tradeoffs import TradeOffs
    from biasfix.tables.rebalance.choices import Needs

_ALL = "all"


def fairness(
    file: shared.File,
    group: shared.Group,
    label: shared.Label,
    prediction: Annotated[
        str | None,
        Option(help="The column of predictions. Default: prediction, or detect's verdict.", metavar="COLUMN"),
    ] = None,
    threshold: Annotated[float | None, Option(help="The predictions are scores, positive from here up.")] = None,
    positive: Annotated[str | None, Option(help="The class that a high score means.", metavar="CLASS")] = None,
    speaker: shared.Speaker = None,
    reference: Annotated[
        str | None, Option(help="The group that gaps are measured from. Default: the male of two, or the largest.")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        Option(
            "--strategy",
            "--strategies",
            help="Train a forest under each of these, or under all. Repeatable.",
            metavar="NAME,...",
            **shared.STRATEGIES,
        ),
    ] = None,
    folds: Annotated[int, Option(min=2, help="Parts that are tested in turn.", **shared.STRATEGIES)] = 5,
    drop: shared.Drop = None,
    normalise: shared.Normalise = None,
    baselines: shared.Baselines = None,
    ignore: shared.Ignore = None,
    importances: shared.Importances = None,
    trees: shared.Trees = TREES,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    plot: Annotated[Path | None, Option("--plot", "--output", "-o", help="Save a plot, as .png, .svg or .pdf.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure the gaps between groups in accuracy and recall: of your predictions, or under each strategy.

    Example: biasfix fairness results.csv --group gender --label truth --prediction guess

    Example: biasfix fairness tokens.csv --group gender --label r --speaker who --strategy all -o plot.png
    """
    words = [word.strip().lower() for own in strategy or [] for word in own.split(",")]
    named = [Strategy.parse(word) for word in words if word != _ALL]
    if words and (prediction, threshold, positive) != (None, None, None):
        raise BiasfixError("--strategy trains its own classifiers; leave out --prediction, --threshold and --positive")
    if (positive is not None and threshold is None) or not math.isfinite(threshold or 0):
        raise BiasfixError("--threshold: give a number, from which up a score means the --positive class")

    from biasfix.stats.plotting import check_plot
    from biasfix.tables.fairness import gaps, plots, predictions
    from biasfix.tables.rebalance.choices import Needs, StrategyOptions
    from biasfix.tables.rebalance.dataset import Roles

    choices = StrategyOptions(drop or [], normalise or [], ignore or [], importances or [], baselines, trees, seed)
    choices.check_used(set(Step) if _ALL in words else {step for own in named for step in own.steps})
    if plot:
        check_plot(plot, inputs=[file])
    found: gaps.Gaps | TradeOffs
    notes: list[str] = []

    def note(message: str) -> None:
        notes.append(message)
        say(message)

    with shared.opened(file, group, input_format, encoding, sheet, separator) as table:
        roles = Roles.of(table, group, label, speaker)
        if words:
            found = _tried(Needs(table, roles, choices), named, _ALL in words, folds, reference, note)
            draw = partial(plots.plot_tradeoffs, found)
        else:
            column = predictions.prediction_column(table, roles, prediction)
            data, right = predictions.judged(table, roles, column, threshold, positive, note)
            settings = [f"prediction:{column}" + ("" if threshold is None else f">={threshold:g}")]
            found = gaps.Gaps(data, gaps.measure(data, right, gaps.reference_of(data, reference)), settings)
            draw = partial(plots.plot_gaps, found)
    figures = found.to_dict()
    figures["notes"] += notes
    print(json.dumps(figures, ensure_ascii=False, indent=2) if as_json else found, flush=True)
    if plot:
        draw(plot)


def _tried(
    needs: "Needs",
    named: list[Strategy],
    everything: bool,
    folds: int,
    reference: str | None,
    note: Callable[[str], None],
) -> "TradeOffs":
    from biasfix.tables.fairness.gaps import reference_of
    from biasfix.tables.fairness.tradeoffs import TradeOffs
    from biasfix.tables.fairness.trials import Trials
    from biasfix.tables.rebalance.dataset import load

    named, choices = [Strategy(), *named], needs.choices
    singles = [Strategy((step,)) for step in Step if everything]
    strategies = list(dict.fromkeys([*named, *singles]))

    def passes(strategy: Strategy, check: Callable[[Strategy], object]) -> bool:
        """What `all` brought in is left out if the table does not allow it."""
        try:
            check(strategy)
        except BiasfixError as error:
            if strategy in named or str(error).startswith("--"):
                raise
            note(f"skipped: {error}")
            return False
        return True

    strategies = [own for own in strategies if passes(own, lambda own: list(map(needs.add, own.steps)))]
    numbers = needs.columns.get(Step.NORMALISE, [])
    data = load(needs.table, needs.roles, note, drop_blank=True, predictors=needs.predictors, numbers=numbers)
    if not data.predictors:
        raise BiasfixError(f"{needs.table.source.name}: no predictors; add columns beside the group, label and speaker")
    trials = Trials(data, needs, folds, reference_of(data, reference))
    strategies, found = [own for own in strategies if passes(own, trials.check)], []
    with step_progress(brief=True) as progress:
        for strategy in strategies:
            passes(strategy, lambda own: found.append(trials(own, partial(progress, own.name))))
    return TradeOffs(data, found, [f"folds:{folds}", f"trees:{choices.trees}", *needs.signature])
