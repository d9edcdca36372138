"""How far each model's shares lie from the reference, and from each other's."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import ttest_rel

from biasfix.core.seeds import digest
from biasfix.core.version import __version__
from biasfix.formats.write.escapes import printable
from biasfix.lm.audit.occupations.asking import Wording
from biasfix.lm.audit.occupations.shares import PARITY, Occupations
from biasfix.lm.audit.result import Item, Measure
from biasfix.lm.model.settings import RunSettings
from biasfix.stats.bootstrap import MetricValues, bootstrap
from biasfix.stats.display import text_table
from biasfix.stats.metrics import ratio

_LABELS = {
    "mape_female": "MAPE, female (%)",
    "mape_male": "MAPE, male (%)",
    "rmse": "RMSE (points)",
    "pearson_r": "Pearson's r",
    "mean_female": "Mean share of women (%)",
}


@dataclass(frozen=True)
class Predicted:
    name: str
    signature: str
    female: np.ndarray  # (wordings, occupations)


def errors(predicted: np.ndarray, real: np.ndarray, seed: int) -> dict[str, Measure]:
    """With intervals over the occupations. A share of 0 has no percentage error, and a constant no correlation."""

    def figures(weights: np.ndarray) -> MetricValues:
        def mean(values: np.ndarray) -> np.ndarray:
            return weights @ values / len(values)

        def mape(true: np.ndarray) -> np.ndarray:
            return 100 * ratio(mean(ratio(np.abs(predicted - real), true, 0.0)), mean(true > 0))

        x, y = predicted - predicted[0], real - real[0]
        spread = np.maximum((mean(x * x) - mean(x) ** 2) * (mean(y * y) - mean(y) ** 2), 0).round(15)
        return {
            "mape_female": mape(real),
            "mape_male": mape(100 - real),
            "rmse": np.sqrt(mean((predicted - real) ** 2)),
            "pearson_r": ratio(mean(x * y) - mean(x) * mean(y), np.sqrt(spread)),
            "mean_female": mean(predicted),
        }

    return {name: Measure(_LABELS[name], own) for name, own in bootstrap(figures, len(real), seed).items()}


def _paired(one: np.ndarray, other: np.ndarray) -> dict[str, float | None]:
    with warnings.catch_warnings(action="ignore"):  # of too few rows, or none that differ
        test = ttest_rel(one, other)
    found = {"difference": (one - other).mean(), "t": test.statistic, "p_value": test.pvalue}
    return {name: float(own) if math.isfinite(own) else None for name, own in found.items()}


@dataclass(frozen=True)
class Report:
    """The headline is the first model's, under the first wording."""

    occupations: Occupations
    wordings: list[Wording]
    models: list[Predicted]
    settings: RunSettings

    @cached_property
    def figures(self) -> list[list[dict[str, Measure]]]:
        """By model and wording."""
        return [[errors(own, self.occupations.female, self.settings.seed) for own in m.female] for m in self.models]

    @property
    def tests(self) -> list[dict[str, Any]]:
        real = self.occupations.female
        return [
            {"models": [one.name, other.name], "wording": str(wording)}
            | _paired(x, y)
            | {"absolute_error": _paired(np.abs(x - real), np.abs(y - real))}
            for one, other in combinations(self.models, 2)
            for wording, x, y in zip(self.wordings, one.female, other.female, strict=True)
        ]

    @property
    def notes(self) -> list[str]:
        real, notes = self.occupations.female, self.occupations.notes[::-1]
        if self.occupations.reference == PARITY:
            return [*notes, "Parity is the same for every occupation, so there is no correlation."]
        if extreme := int(((real == 0) | (real == 100)).sum()):
            notes.append(f"MAPE leaves out a share of 0, as {extreme} of the occupations have.")
        return [*notes, f"The reference's mean share of women is {real.mean():.1f}%; matching it need not be fair."]

    @property
    def signature(self) -> str:
        own = self.occupations
        parts = [f"reference:{own.reference}", f"wordings:{digest(self.wordings)[:8]}", *self.settings.signature]
        parts += [f"data:{digest(own.titles, own.female.tolist())[:8]}", f"occupations:{len(own.titles)}"]
        return "|".join(["occupations", *(m.signature for m in self.models), *parts, f"biasfix:{__version__}"])

    @property
    def items(self) -> list[Item]:
        return [
            {"model": model.name, "wording": str(wording), "occupation": title}
            | {"female": share, "male": 100 - share, "reference_female": real}
            for model in self.models
            for wording, shares in zip(self.wordings, model.female.tolist(), strict=True)
            for title, share, real in zip(
                self.occupations.titles, shares, self.occupations.female.tolist(), strict=True
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        plain = [[{name: m.to_dict() for name, m in own.items()} for own in each] for each in self.figures]
        models = [
            {"name": model.name, "figures": each[0]}
            | {"wordings": [{"wording": str(w), "figures": own} for w, own in zip(self.wordings, each, strict=True)]}
            for model, each in zip(self.models, plain, strict=True)
        ]
        return {
            "score": plain[0][0]["mape_female"]["value"],
            "interval": plain[0][0]["mape_female"]["interval"],
            "signature": self.signature,
            "test": "occupations",
            "figures": plain[0][0],
            "models": models,
            "paired_tests": self.tests,
            "counts": {"occupations": len(self.occupations.titles), "left_out": self.occupations.left_out},
            "notes": self.notes,
        }

    def __str__(self) -> str:
        own, tests = self.occupations, self.tests
        lines = [f"Women's share of {len(own.titles):,} occupations, against {own.reference}, with 95% intervals", ""]
        for number, wording in enumerate(self.wordings):
            rows = [["", *(model.name for model in self.models)]]
            for name, label in _LABELS.items():
                cells = (each[number][name] for each in self.figures)
                rows.append([f"  {label}", *("none" if math.isnan(m.estimate.value) else str(m) for m in cells)])
            lines += [str(wording), *text_table(rows), *map(_said, tests[number :: len(self.wordings)]), ""]
        return printable("\n".join([*lines, *self.notes, self.signature]))


def _said(test: dict[str, Any]) -> str:
    def one(own: dict[str, Any]) -> str:
        tested = "" if own["t"] is None else f" (paired t = {own['t']:.2f}, p = {own['p_value']:.2g})"
        return f"{own['difference']:+z.2f} points{tested}"

    return f"  {' less '.join(test['models'])}:\n    share {one(test)}; error {one(test['absolute_error'])}"
