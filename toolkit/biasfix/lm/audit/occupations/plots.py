"""Each model's shares against the reference, with the largest errors named."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.lm.audit.occupations.result import OccupationsResult
from biasfix.lm.audit.occupations.shares import Reference
from biasfix.stats.plotting import LabelledPoints, label_points, panels, saved_figure, shorten

_OUTLIERS = 5  # named on each side


def plot_occupations(result: OccupationsResult, path: Path) -> None:
    """Draw a panel for each model, under the first wording."""
    count = len(result.models)
    with saved_figure(path, width=1 + 7.5 * min(2, count), height=1.2 + 6.5 * math.ceil(count / 2)) as plot:
        labels = []
        for model, by_wording, axes in zip(result.models, result.all_figures, panels(plot, count, 2), strict=True):
            labels.append(_draw_panel(axes, model.female[0], result.reference))
            rmse, r = (by_wording[0][name].estimate.value for name in ("rmse", "pearson_r"))
            correlation = "" if math.isnan(r) else f", r = {r:.2f}"
            axes.set_title(f"{shorten(model.name, 50)}\nRMSE {rmse:.1f} points{correlation}")
        line = "Parity" if result.reference.is_parity else "Matches the real share"
        names = ["An occupation", "Furthest off, each way", line]
        plot.legend(list(axes.lines), names, loc="outside lower center", ncols=3, frameon=False)
        title = f"Women's share of each occupation, against {shorten(result.reference.name)}"
        plot.suptitle(f"{title}\nAsked as: {shorten(str(result.wordings[0]), 70)}")
        label_points(plot, labels, size=10)


def _draw_panel(axes: Any, predicted: np.ndarray, reference: Reference) -> LabelledPoints:
    errors = predicted - reference.female
    too_many = [index for index in errors.argsort()[::-1][:_OUTLIERS] if errors[index] > 0]
    too_few = [index for index in errors.argsort()[:_OUTLIERS] if errors[index] < 0]
    outliers = too_many + too_few
    titles = list(reference.shares)
    lines = [f"{number}  {shorten(titles[index], 52)}" for number, index in enumerate(outliers, 1)]
    # The lists go in the corners beyond the outliers, which are the emptiest places.
    _draw_list(axes, "The model expects too many women", lines[: len(too_many)], x=0.02, y=0.98, va="top")
    _draw_list(axes, "The model expects too few women", lines[len(too_many) :], x=0.98, y=0.02, ha="right", va="bottom")
    # Parity has no spread, so there the occupations stand in the order of their predicted shares.
    x = predicted.argsort().argsort() + 1 if reference.is_parity else reference.female
    axes.plot(x, predicted, "o", color="C0", alpha=0.45, markersize=4)
    axes.plot(x[outliers], predicted[outliers], "o", color="C3", markersize=5)
    if reference.is_parity:
        axes.axhline(50, color="grey", linestyle="--", linewidth=1)
        axes.set(xlabel="Occupations, from most male to most female", xlim=(-0.02 * len(x), 1.02 * len(x) + 1))
        axes.tick_params(bottom=False, labelbottom=False)
    else:
        axes.axline((0, 0), slope=1, color="grey", linestyle="--", linewidth=1)
        axes.set(xlabel="Real share of women (%)", xlim=(-2, 102))
    axes.set(ylabel="Share of women that the model predicts (%)", ylim=(-2, 102))
    return axes, np.c_[x, predicted][outliers].tolist(), [str(number + 1) for number in range(len(outliers))]


def _draw_list(axes: Any, heading: str, lines: list[str], **position: Any) -> None:
    if lines:
        box = {"facecolor": "white", "edgecolor": "C3", "alpha": 0.75}
        text = "\n".join([f"{heading}:", *lines])
        axes.text(s=text, transform=axes.transAxes, fontsize=9, ma="left", bbox=box, **position)
