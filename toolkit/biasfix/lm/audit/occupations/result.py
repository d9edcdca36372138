"""How far each model's shares lie from the reference, and from those of the other models."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import ttest_rel

from biasfix.core.seeds import digest
from biasfix.formats.write.escapes import printable
from biasfix.lm.audit.occupations.shares import Reference
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.lm.model.settings import RunSettings
from biasfix.stats.bootstrap import MetricValues, bootstrap
from biasfix.stats.display import json_number, text_table
from biasfix.stats.metrics import ratio, weighted_pearson

_LABELS = {
    "mape_female": "MAPE, female (%)",
    "mape_male": "MAPE, male (%)",
    "rmse": "RMSE (points)",
    "pearson_r": "Pearson's r",
    "mean_female": "Mean share of women (%)",
}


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


@dataclass(frozen=True, kw_only=True)
class OccupationsResult(AuditResult):
    """`figures` are those of the first model, under the first wording."""

    reference: Reference
    wordings: list[Wording]
    models: list[PredictedShares]
    all_figures: list[list[dict[str, Measure]]]  # by model, and then by wording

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
        for model, by_wording in zip(self.models, self.all_figures, strict=True):
            wordings = [
                {"wording": str(wording), "figures": {name: measure.to_dict() for name, measure in figures.items()}}
                for wording, figures in zip(self.wordings, by_wording, strict=True)
            ]
            models.append({"name": model.name, "figures": wordings[0]["figures"], "wordings": wordings})
        first = {key: value for key, value in super().to_dict().items() if key not in ("counts", "notes")}
        counts = self.counts | {"left_out": self.reference.left_out}
        return first | {"models": models, "paired_tests": self.paired_tests(), "counts": counts, "notes": self.notes}

    def __repr__(self) -> str:
        lines = [self.title, ""]
        for number, wording in enumerate(self.wordings):
            rows = [["", *(model.name for model in self.models)]]
            for name, label in _LABELS.items():
                measures = (by_wording[number][name] for by_wording in self.all_figures)
                rows.append([f"  {label}", *("none" if math.isnan(m.estimate.value) else str(m) for m in measures)])
            lines += [str(wording), *text_table(rows)]
            for test in self.paired_tests()[number :: len(self.wordings)]:
                lines.append(f"  {' less '.join(test['models'])}:")
                lines.append(f"    share {_describe(test)}; error {_describe(test['absolute_error'])}")
            lines.append("")
        return printable("\n".join([*lines, *self.notes, self.signature]))


def summarise(
    models: list[PredictedShares], reference: Reference, wordings: list[Wording], settings: RunSettings
) -> OccupationsResult:
    real = reference.female
    all_figures = [[_errors(shares, real, settings.seed) for shares in model.female] for model in models]
    setup = [*(model.signature for model in models), f"reference:{reference.name}", f"wordings:{digest(wordings)[:8]}"]
    return OccupationsResult(
        test="occupations",
        title=f"Women's share of {len(real):,} occupations, against {reference.name}, with 95% intervals",
        explanation="",
        figures=all_figures[0][0],
        counts={"occupations": len(real)},
        settings=[*setup, *settings.signature, f"data:{digest(list(reference.shares), real.tolist())[:8]}"],
        items=[
            {"model": model.name, "wording": str(wording), "occupation": title}
            | {"female": share, "male": 100 - share, "reference_female": reference.shares[title]}
            for model in models
            for wording, shares in zip(wordings, model.female.tolist(), strict=True)
            for title, share in zip(reference.shares, shares, strict=True)
        ],
        notes=reference.notes + _notes(reference),
        reference=reference,
        wordings=wordings,
        models=models,
        all_figures=all_figures,
    )


def _errors(predicted: np.ndarray, real: np.ndarray, seed: int) -> dict[str, Measure]:
    """The intervals resample the occupations. A share of 0 has no percentage error, and a constant no correlation."""

    def metrics(weights: np.ndarray) -> MetricValues:
        def mean(values: np.ndarray) -> np.ndarray:
            return weights @ values / len(values)

        def mape(true: np.ndarray) -> np.ndarray:
            return 100 * ratio(mean(ratio(np.abs(predicted - real), true, otherwise=0.0)), mean(true > 0))

        return {
            "mape_female": mape(real),
            "mape_male": mape(100 - real),
            "rmse": np.sqrt(mean((predicted - real) ** 2)),
            "pearson_r": weighted_pearson(predicted, real, weights),
            "mean_female": mean(predicted),
        }

    return {name: Measure(_LABELS[name], estimate) for name, estimate in bootstrap(metrics, len(real), seed).items()}


def _notes(reference: Reference) -> list[str]:
    if reference.is_parity:
        return ["Parity is the same for every occupation, so there is no correlation."]
    notes = [f"The reference's mean share of women is {reference.female.mean():.1f}%; matching it need not be fair."]
    if extreme := sum(share in (0, 100) for share in reference.shares.values()):
        notes.insert(0, f"MAPE leaves out a share of 0, as {extreme} of the occupations have.")
    return notes


def _paired_t_test(x: np.ndarray, y: np.ndarray) -> dict[str, float | None]:
    with warnings.catch_warnings(action="ignore"):  # scipy warns of too few rows, or of rows that do not differ
        test = ttest_rel(x, y)
    values = {"difference": (x - y).mean(), "t": test.statistic, "p_value": test.pvalue}
    return {name: json_number(float(value), digits=None) for name, value in values.items()}


def _describe(test: dict[str, Any]) -> str:
    details = "" if test["t"] is None else f" (paired t = {test['t']:.2f}, p = {test['p_value']:.2g})"
    return f"{test['difference']:+z.2f} points{details}"
