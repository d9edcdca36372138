"""How far each model's shares lie from the reference and from the other models': as JSON, as text and as a plot."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import ttest_rel

from biasfix.formats.write.escapes import printable
from biasfix.lm.audit.occupations.shares import Reference
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.stats.display import json_number, text_table
from biasfix.stats.plotting import LabelledPoints, label_points, panels, saved_figure, shorten

LABELS = {
    "mape_female": "MAPE, female (%)",
    "mape_male": "MAPE, male (%)",
    "rmse": "RMSE (points)",
    "pearson_r": "Pearson's r",
    "mean_female": "Mean share of women (%)",
}
_OUTLIERS = 5  # named on each side


@dataclass(frozen=True)
class Wording:
    prompt: str
    words: Sequence[str]  # the male answer, and the female

    def __str__(self) -> str:
        return f"{self.prompt} {'/'.join(self.words)}"


class PredictedShares(NamedTuple):
    name: str
    signature: str
    female: np.ndarray  # percentages, in the shape (wordings, occupations)
    figures: list[dict[str, Measure]]  # by wording


@dataclass(frozen=True, kw_only=True)
class OccupationsResult(AuditResult):
    """`figures` are those of the first model, under the first wording."""

    reference: Reference
    wordings: list[Wording]
    models: list[PredictedShares]

    def paired_tests(self) -> list[dict[str, Any]]:
        real = self.reference.female
        return [
            {"models": [first.name, second.name], "wording": str(wording)}
            | _paired_t_test(x, y)
            | {"absolute_error": _paired_t_test(np.abs(x - real), np.abs(y - real))}
            for first, second in combinations(self.models, 2)
            for wording, x, y in zip(self.wordings, first.female, second.female, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        models = []
        for model in self.models:
            wordings = [
                {"wording": str(wording), "figures": {name: measure.to_dict() for name, measure in figures.items()}}
                for wording, figures in zip(self.wordings, model.figures, strict=True)
            ]
            models.append({"name": model.name, "figures": wordings[0]["figures"], "wordings": wordings})
        first = {key: value for key, value in super().to_dict().items() if key not in ("counts", "notes")}
        counts = self.counts | {"left_out": self.reference.left_out}
        return first | {"models": models, "paired_tests": self.paired_tests(), "counts": counts, "notes": self.notes}

    def __repr__(self) -> str:
        lines = [self.title, ""]
        for number, wording in enumerate(self.wordings):
            rows = [["", *(model.name for model in self.models)]]
            for name, label in LABELS.items():
                measures = (model.figures[number][name] for model in self.models)
                rows.append([f"  {label}", *("none" if math.isnan(m.estimate.value) else str(m) for m in measures)])
            lines += [str(wording), *text_table(rows)]
            for test in self.paired_tests()[number :: len(self.wordings)]:
                lines.append(f"  {' less '.join(test['models'])}:")
                lines.append(f"    share {_describe(test)}; error {_describe(test['absolute_error'])}")
            lines.append("")
        return printable("\n".join([*lines, *self.notes, self.signature]))

    def plot(self, path: Path) -> None:
        """Draw a panel for each model, under the first wording."""
        count = len(self.models)
        with saved_figure(path, width=1 + 7.5 * min(2, count), height=1.2 + 6.5 * math.ceil(count / 2)) as plot:
            labels = []
            for model, axes in zip(self.models, panels(plot, count, 2), strict=True):
                labels.append(_draw_panel(axes, model.female[0], self.reference))
                rmse, r = (model.figures[0][name].estimate.value for name in ("rmse", "pearson_r"))
                correlation = "" if math.isnan(r) else f", r = {r:.2f}"
                axes.set_title(f"{shorten(model.name, 50)}\nRMSE {rmse:.1f} points{correlation}")
            line = "Parity" if self.reference.is_parity else "Matches the real share"
            names = ["An occupation", "Furthest off, each way", line]
            plot.legend(list(axes.lines), names, loc="outside lower center", ncols=3, frameon=False)
            title = f"Women's share of each occupation, against {shorten(self.reference.name)}"
            plot.suptitle(f"{title}\nAsked as: {shorten(str(self.wordings[0]), 70)}")
            label_points(plot, labels, size=10)


def _paired_t_test(x: np.ndarray, y: np.ndarray) -> dict[str, float | None]:
    with warnings.catch_warnings(action="ignore"):  # scipy warns of too few rows, or of rows that do not differ
        test = ttest_rel(x, y)
    values = {"difference": (x - y).mean(), "t": test.statistic, "p_value": test.pvalue}
    return {name: json_number(float(value), digits=None) for name, value in values.items()}


def _describe(test: dict[str, Any]) -> str:
    details = "" if test["t"] is None else f" (paired t = {test['t']:.2f}, p = {test['p_value']:.2g})"
    return f"{test['difference']:+z.2f} points{details}"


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
