"""The plot of a comparison."""

from itertools import cycle
from pathlib import Path

from biasfix.formats.write.escapes import printable
from biasfix.lm.audit.comparison import Comparison
from biasfix.stats.plotting import saved_figure


def plot_comparison(comparison: Comparison, path: Path) -> None:
    """A panel for each measure of bias, against each measure of quality."""
    biases, qualities = ([c for c in comparison.columns if c.is_bias == wanted] for wanted in (True, False))
    with saved_figure(path, max(7, 4.4 * len(biases)), 1.4 + 3.6 * len(qualities)) as made:
        handles = {}
        for quality, row in zip(qualities, made.subplots(len(qualities), len(biases), squeeze=False), strict=True):
            for bias, axes in zip(biases, row, strict=True):
                for number, (version, marker) in enumerate(zip(comparison.versions, cycle("*osD^vPX<"))):
                    if not ((x := version[quality]) and (y := version[bias])):
                        continue
                    colour, at = f"C{number - 1}" if number else "black", (x.estimate.value, y.estimate.value)
                    axes.plot(
                        x.estimate.interval, [at[1]] * 2, [at[0]] * 2, y.estimate.interval, color=colour, alpha=0.35
                    )
                    handles[number] = axes.plot(*at, marker, color=colour, markersize=8 if number else 14, zorder=3)[0]
                axes.axhline(bias.best, color="grey", linestyle="--", linewidth=1)
                axes.annotate(
                    "no bias", (0.01, bias.best), (0, 3), axes.get_yaxis_transform(), "offset points", color="grey"
                )
                axes.set(xlabel=f"{quality.heading}: a better model is further right", ylabel=f"Bias: {bias.heading}")
                axes.xaxis.set_inverted(quality.best == 1)
        names = [printable(comparison.versions[number].name) for number in handles]
        made.legend(handles.values(), names, loc="outside lower center", ncols=min(4, len(biases) + 1), frameon=False)
        made.suptitle(f"Bias by {comparison.bias} against the model's quality, with 95% intervals")
