"""Each model's shares against the reference, with the worst named."""

import math
from pathlib import Path

import numpy as np

from biasfix.audits.occupations.report import Report
from biasfix.audits.occupations.shares import PARITY
from biasfix.plotting import figure, name_points, panels, short

_NAMED = 4  # on each side


def plot_occupations(report: Report, path: Path) -> None:
    """Under the first wording. Parity has no spread, so there the occupations stand in the order of their shares."""
    own, count = report.occupations, len(report.models)
    parity, named = own.reference == PARITY, []
    with figure(path, 1 + 7.5 * min(2, count), 1.2 + 6.5 * math.ceil(count / 2)) as made:
        for model, figures, axes in zip(report.models, report.figures, panels(made, count, 2), strict=True):
            y = model.female[0]
            x, order = y.argsort().argsort() + 1 if parity else own.female, np.argsort(y - own.female)
            worst = np.unique([*order[:_NAMED], *order[-_NAMED:]])
            (dots,) = axes.plot(x, y, "o", color="C0", alpha=0.45, markersize=4)
            (marked,) = axes.plot(x[worst], y[worst], "o", color="C3", markersize=5)
            line = axes.axline((0, 50 * parity), slope=not parity, color="grey", linestyle="--", linewidth=1)
            rmse, r = (figures[0][name].estimate.value for name in ("rmse", "pearson_r"))
            title = f"{short(model.name, 50)}\nRMSE {rmse:.1f} points" + ("" if math.isnan(r) else f", r = {r:.2f}")
            axes.set(title=title, ylim=(-2, 102), ylabel="Share of women that the model predicts (%)")
            axes.set_xlabel("Occupations, from most male to most female" if parity else "Real share of women (%)")
            axes.set_xlim((-0.02 * len(x), 1.02 * len(x) + 1) if parity else (-2, 102))
            named.append((axes, np.c_[x, y][worst].tolist(), [short(own.titles[at], 38) for at in worst]))
        names = ["An occupation", "Furthest off, each way", "Parity" if parity else "The model is right"]
        made.legend([dots, marked, line], names, loc="outside lower center", ncols=3, frameon=False)
        made.suptitle(
            f"Women's share of each occupation, against {short(own.reference)}\n"
            f"Asked as: {short(str(report.wordings[0]), 70)}"
        )
        name_points(made, named)
