"""Plots of the gaps."""

import math
from pathlib import Path
from typing import Any

from biasfix.stats.plotting import LabelledPoints, label_points, panels, saved_figure, shorten
from biasfix.tables.fairness.comparison import StrategyComparison
from biasfix.tables.fairness.gaps import GapReport

_FRONT_STYLE = {"color": "goldenrod", "markersize": 14, "markerfacecolor": "none", "clip_on": False}


def save_plot(report: GapReport, path: Path) -> None:
    """Draw a panel for each metric, with a line for each group or a point for each strategy."""
    if isinstance(report, StrategyComparison):
        return _save_comparison(report, path)
    groups = report.data.groups
    height = 0.8 + math.ceil(len(report.metrics) / 3) * (1.3 + 0.45 * len(groups.values))
    with saved_figure(path, width=12, height=height) as figure:
        for metric, axes in zip(report.metrics, panels(figure, len(report.metrics)), strict=True):
            for y, rate in enumerate(metric.groups.values()):
                x = 100 * rate.value
                axes.plot([100 * end for end in rate.interval], [y, y], color=f"C{y}", alpha=0.5, linewidth=3)
                axes.plot(x, y, "o", color=f"C{y}")
                if rate.rows:
                    axes.annotate(f"{rate.value:.1%}", (x, y), xytext=(0, 6), textcoords="offset points", ha="center")
            ticks = [f"{shorten(group, limit=24)}\n({rate.rows:,} rows)" for group, rate in metric.groups.items()]
            axes.set_yticks(range(len(ticks)), ticks)
            axes.set(title=shorten(metric.heading), xlabel="Predicted rightly (%)", ylim=(len(ticks) - 0.5, -0.7))
        figure.suptitle(f"How often the predictions are right, by {shorten(groups.column)}, with 95% intervals")


def _save_comparison(report: StrategyComparison, path: Path) -> None:
    """Draw a panel for each metric's gap against accuracy. Points show codes, and the legend shows names."""
    height = 1.4 + 4 * math.ceil(len(report.metrics) / 3) + 0.22 * math.ceil(len(report.trials) / 3 + 1)
    with saved_figure(path, width=13, height=height) as figure:
        drawn = [_panel(axes, report, index) for index, axes in enumerate(panels(figure, len(report.metrics)))]
        handles, names = figure.axes[-1].get_legend_handles_labels()
        # The Pareto front is drawn last, but comes first in the legend.
        handles, names = [handles[-1], *handles[:-1]], [names[-1], *names[:-1]]
        figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
        figure.suptitle(f"Accuracy against the gap by {shorten(report.data.groups.column)}: the top left is best")
        label_points(figure, drawn)


def _panel(axes: Any, report: StrategyComparison, metric_index: int) -> LabelledPoints:
    points = {trial: (100 * trial.gap_size(metric_index), 100 * trial.accuracy) for trial in report.trials}
    for index, (trial, (x, y)) in enumerate(points.items()):
        colour = f"C{index - 1}" if index else "black"
        marker = "osD^"[max(0, index - 1) // 10 % 4]  # the ten colours repeat, with a new shape each time
        axes.plot(x, y, marker, color=colour, zorder=3, label=f"{trial.strategy.code}  {trial.strategy.name}")
        low, high = (100 * end for end in trial.metrics[metric_index].widest.interval)
        axes.plot([max(0, low, -high), max(-low, high)], [y, y], color=colour, alpha=0.25)
    front = [points[trial] for trial in report.pareto_front(metric_index)]
    label = "Best trade-off: nothing is both fairer and more accurate"
    axes.plot([x for x, _ in front], [y for _, y in front], "o--", label=label, **_FRONT_STYLE)
    if (majority := 100 * report.majority_accuracy) > min(y for _, y in points.values()) - 2:
        axes.axhline(majority, color="grey", linestyle=":", linewidth=1)
        where = {"xy": (0.99, majority), "xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        axes.annotate("always guessing the commonest class", xytext=(0, 3), color="grey", ha="right", size=8, **where)
    axes.margins(0.12)
    axes.set_xlim(left=0)
    heading = report.metrics[metric_index].heading
    axes.set_title(f"Gap in {shorten(heading[0].lower() + heading[1:])}")
    axes.set(xlabel="Size of the gap (points), with its 95% interval", ylabel="Overall accuracy (%)")
    codes = [trial.strategy.code if trial.strategy.steps else "baseline" for trial in points]
    return axes, list(points.values()), codes
