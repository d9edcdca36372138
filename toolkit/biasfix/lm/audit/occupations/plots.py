"""Each model's shares against the reference, with the worst named."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.lm.audit.occupations.report import Report
from biasfix.lm.audit.occupations.shares import PARITY
from biasfix.stats.plotting import label_points, panels, saved_figure, shorten

_NAMED = 5  # on each side


def plot_occupations(report: Report, path: Path) -> None:
    """Under the first wording. Parity has no spread, so there the occupations stand in the order of their shares."""
    own, count = report.occupations, len(report.models)
    parity, named = own.reference == PARITY, []
    with saved_figure(path, 1 + 7.5 * min(2, count), 1.2 + 6.5 * math.ceil(count / 2)) as made:
        for model, figures, axes in zip(report.models, report.figures, panels(made, count, 2), strict=True):
            y = model.female[0]
            x, order = y.argsort().argsort() + 1 if parity else own.female, np.argsort(y - own.female)
            over = [at for at in order[::-1][:_NAMED] if y[at] > own.female[at]]
            under = [at for at in order[:_NAMED] if y[at] < own.female[at]]
            worst = [*over, *under]
            listed = [f"{number}  {shorten(own.titles[at], 52)}" for number, at in enumerate(worst, 1)]
            _corner(axes, "The model expects too many women", listed[: len(over)], top=True)
            _corner(axes, "The model expects too few women", listed[len(over) :], top=False)
            (dots,) = axes.plot(x, y, "o", color="C0", alpha=0.45, markersize=4)
            (marked,) = axes.plot(x[worst], y[worst], "o", color="C3", markersize=5)
            line = axes.axline((0, 50 * parity), slope=not parity, color="grey", linestyle="--", linewidth=1)
            rmse, r = (figures[0][name].estimate.value for name in ("rmse", "pearson_r"))
            title = f"{shorten(model.name, 50)}\nRMSE {rmse:.1f} points" + ("" if math.isnan(r) else f", r = {r:.2f}")
            axes.set(title=title, ylim=(-2, 102), ylabel="Share of women that the model predicts (%)")
            axes.set_xlabel("Occupations, from most male to most female" if parity else "Real share of women (%)")
            axes.set_xlim((-0.02 * len(x), 1.02 * len(x) + 1) if parity else (-2, 102))
            axes.tick_params(bottom=not parity, labelbottom=not parity)
            named.append((axes, np.c_[x, y][worst].tolist(), [str(number) for number in range(1, len(worst) + 1)]))
        names = ["An occupation", "Furthest off, each way", "Parity" if parity else "Matches the real share"]
        made.legend([dots, marked, line], names, loc="outside lower center", ncols=3, frameon=False)
        made.suptitle(
            f"Women's share of each occupation, against {shorten(own.reference)}\n"
            f"Asked as: {shorten(str(report.wordings[0]), 70)}"
        )
        label_points(made, named, 10)


def _corner(axes: Any, heading: str, lines: list[str], top: bool) -> None:
    """The corners beyond the outliers are the emptiest places."""
    if lines:
        at = {"x": 0.02, "y": 0.98, "va": "top"} if top else {"x": 0.98, "y": 0.02, "ha": "right", "va": "bottom"}
        box = {"facecolor": "white", "edgecolor": "C3", "alpha": 0.75}
        axes.text(s="\n".join([f"{heading}:", *lines]), transform=axes.transAxes, fontsize=9, ma="left", bbox=box, **at)
