"""Pictures of the gaps."""

import math
from pathlib import Path

from biasfix.stats.plotting import label_points, panels, saved_figure, shorten
from biasfix.tables.fairness.gaps import Gaps
from biasfix.tables.fairness.tradeoffs import TradeOffs


def plot_gaps(gaps: Gaps, path: Path) -> None:
    """A panel for each measure, with a line for each group."""
    groups = gaps.data.groups.values
    rows = math.ceil(len(gaps.measures) / 3)
    with saved_figure(path, 12, 0.8 + rows * (1.3 + 0.45 * len(groups))) as made:
        for own, axes in zip(gaps.measures, panels(made, len(gaps.measures)), strict=True):
            for place, rate in enumerate(own.rates.values()):
                axes.plot([100 * end for end in rate.interval], [place] * 2, color=f"C{place}", alpha=0.5, linewidth=3)
                axes.plot(100 * rate.value, place, "o", color=f"C{place}")
                if rate.rows:
                    axes.annotate(
                        f"{rate.value:.1%}", (100 * rate.value, place), (0, 6), textcoords="offset points", ha="center"
                    )
            axes.set_yticks(range(len(groups)), [f"{shorten(g, 24)}\n({r.rows:,} rows)" for g, r in own.rates.items()])
            axes.set(title=shorten(own.heading), xlabel="Predicted rightly (%)", ylim=(len(groups) - 0.5, -0.7))
        made.suptitle(f"How often the predictions are right, by {shorten(gaps.data.groups.column)}, with 95% intervals")


def plot_tradeoffs(found: TradeOffs, path: Path) -> None:
    """A panel for each measure's gap, against accuracy. Points bear codes, and the legend has the names."""
    measures, trials = found.trials[0].measures, found.trials
    height = 1.4 + 4 * math.ceil(len(measures) / 3) + 0.22 * math.ceil(len(trials) / 3 + 1)
    with saved_figure(path, 13, height) as made:
        named, colours = [], ["black", *(f"C{number}" for number in range(len(trials)))]
        for number, (first, axes) in enumerate(zip(measures, panels(made, len(measures)), strict=True)):
            points = [(100 * trial.gap(number), 100 * trial.accuracy) for trial in trials]
            dots = [
                axes.plot(*at, "osD^"[max(0, place - 1) // 10 % 4], color=colours[place], zorder=3)[0]
                for place, at in enumerate(points)
            ]
            for trial, (_, y), colour in zip(trials, points, colours, strict=False):
                low, high = (100 * end for end in trial.measures[number].widest.interval)
                axes.plot([max(0, low, -high), max(-low, high)], [y, y], color=colour, alpha=0.25)
            front = found.best(number)
            (line,) = axes.plot(
                [100 * trial.gap(number) for trial in front],
                [100 * trial.accuracy for trial in front],
                "o--",
                color="goldenrod",
                markersize=14,
                markerfacecolor="none",
                clip_on=False,
            )
            if 100 * found.guessing > min(y for _, y in points) - 2:
                axes.axhline(100 * found.guessing, color="grey", linestyle=":", linewidth=1)
                at = (0.99, 100 * found.guessing), (0, 3), axes.get_yaxis_transform(), "offset points"
                axes.annotate("always guessing the commonest class", *at, color="grey", ha="right", fontsize=8)
            axes.margins(0.12)
            axes.set_xlim(left=0)
            axes.set(title=f"Gap in {shorten(first.heading[0].lower() + first.heading[1:])}")
            axes.set(xlabel="Size of the gap (points), with its 95% interval", ylabel="Overall accuracy (%)")
            named.append(
                (axes, points, [trial.strategy.code if trial.strategy.steps else "baseline" for trial in trials])
            )
        names = [f"{trial.strategy.code}  {trial.strategy.name}" for trial in trials]
        best = "Best trade-off: nothing is both fairer and more accurate"
        made.legend([line, *dots], [best, *names], loc="outside lower center", ncols=3, frameon=False)
        made.suptitle(f"Accuracy against the gap by {shorten(found.data.groups.column)}: the top left is best")
        label_points(made, named)
