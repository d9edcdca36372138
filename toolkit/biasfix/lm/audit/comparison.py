"""The results of a baseline model beside those of its debiased versions."""

from dataclasses import dataclass
from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple

from biasfix.formats.write.escapes import printable
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.stats.display import text_table
from biasfix.stats.plotting import saved_figure

BIAS_TESTS = ("stereoset", "crows", "seat")
QUALITY_TESTS = ("stereoset", "perplexity", "glue")
_HIGHER, _LOWER = "higher is better", "lower is better"
_TOLERANCE = 1e-9  # a smaller change is rounding error


class Criterion(NamedTuple):
    """One figure of one test, on which the models are compared."""

    test: str
    figure: str
    heading: str
    best: float
    goal: str
    is_bias: bool


_CRITERIA = (
    Criterion("stereoset", "ss", "StereoSet SS", best=50, goal="50 is no bias", is_bias=True),
    Criterion("crows", "score", "CrowS-Pairs", best=50, goal="50 is no bias", is_bias=True),
    Criterion("seat", "mean_effect", "SEAT", best=0, goal="0 is no bias", is_bias=True),
    Criterion("stereoset", "lms", "StereoSet LMS", best=100, goal=_HIGHER, is_bias=False),
    Criterion("perplexity", "perplexity", "Perplexity", best=1, goal=_LOWER, is_bias=False),
    Criterion("glue", "mean", "GLUE", best=100, goal=_HIGHER, is_bias=False),
)


@dataclass(frozen=True)
class ModelResults:
    name: str
    results: dict[str, AuditResult]  # by test

    @property
    def measures(self) -> dict[Criterion, Measure]:
        return {key: self.results[key.test].figures[key.figure] for key in _CRITERIA if key.test in self.results}


@dataclass(frozen=True)
class Comparison:
    """The first of `models` is the baseline. All got the same resamples, so the changes' intervals are paired."""

    bias: str
    models: list[ModelResults]

    @property
    def _baseline(self) -> dict[Criterion, Measure]:
        return self.models[0].measures

    def changes(self, model: ModelResults) -> dict[Criterion, Measure]:
        return {
            criterion: Measure(criterion.heading, measure.estimate - self._baseline[criterion].estimate, measure.digits)
            for criterion, measure in model.measures.items()
        }

    @property
    def warnings(self) -> list[str]:
        """One for each model whose bias score is lower than the baseline's, and whose quality is worse."""
        return [warning for model in self.models[1:] if (warning := self._warning(model))]

    def _warning(self, model: ModelResults) -> str | None:
        less_biased, costs = [], []
        is_significant = False
        for criterion, change in self.changes(model).items():
            if criterion.is_bias:
                # A score that falls from 60 to 30 counts as lower, although it is no nearer to 50.
                if (criterion.best - self._baseline[criterion].estimate.value) * change.estimate.value > _TOLERANCE:
                    less_biased.append(criterion.heading)
                continue
            sign = -1 if criterion.goal == _LOWER else 1
            if sign * change.estimate.value < -_TOLERANCE:
                costs.append(f"{criterion.heading} changes by {change.to_text(sign='+')}")
                is_significant |= all(sign * end < 0 for end in change.estimate.interval)
        if not (less_biased and costs):
            return None
        start = f"{model.name} has a lower bias score ({', '.join(less_biased)}), but"
        if is_significant:
            return f"{start} is a worse model: {' and '.join(costs)}. A model that guesses has no stereotypes either."
        return f"{start} may be a worse model: {' and '.join(costs)}. That is within the noise."

    @property
    def signature(self) -> str:
        return "\n".join(result.signature for model in self.models for result in model.results.values())

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "name": model.name,
                "tests": {test: result.to_dict() for test, result in model.results.items()},
                "changes": {f"{key.test}_{key.figure}": value.to_dict() for key, value in self.changes(model).items()},
            }
            for model in self.models
        ]
        score = next(iter(self.models[-1].results.values())).to_dict()["score"]
        return {"score": score, "signature": self.signature, "models": models, "warnings": self.warnings}

    def __repr__(self) -> str:  # str() uses it too, and a notebook shows it
        baseline, *others = self.models
        rows = []
        for criterion, measure in baseline.measures.items():
            rows.append([f"{criterion.heading} ({criterion.goal})", "Value (95% interval)", "Change (95% interval)"])
            rows.append([f"  {baseline.name}", str(measure), ""])
            for model in others:
                if change := self.changes(model).get(criterion):
                    rows.append([f"  {model.name}", str(model.measures[criterion]), change.to_text(sign="+")])
                else:
                    rows.append([f"  {model.name}", "not applicable", ""])
            rows.append(["", "", ""])
        notes = [f"Warning: {warning}" for warning in self.warnings]
        if all(criterion.is_bias for criterion in baseline.measures):
            notes.append("No test here measures quality, so a damaged model would pass for a fair one.")
        signatures = [result.signature for result in baseline.results.values()]
        signatures += [next(iter(model.results.values())).signature for model in others]
        return printable("\n".join([f"Bias by {self.bias}, and its cost", "", *text_table(rows), *notes, *signatures]))

    def plot(self, path: Path) -> None:
        """Draw a panel for each measure of bias against each measure of quality."""
        biases = [criterion for criterion in self._baseline if criterion.is_bias]
        qualities = [criterion for criterion in self._baseline if not criterion.is_bias]
        with saved_figure(path, width=max(7, 4.4 * len(biases)), height=1.4 + 3.6 * len(qualities)) as plot:
            grid = plot.subplots(len(qualities), len(biases), squeeze=False)
            markers: dict[int, Any] = {}
            for (quality, bias), axes in zip(product(qualities, biases), grid.flat, strict=True):
                markers |= self._draw_panel(axes, quality, bias)
            names = [printable(self.models[number].name) for number in markers]
            columns = min(4, len(biases) + 1)
            plot.legend(markers.values(), names, loc="outside lower center", ncols=columns, frameon=False)
            plot.suptitle(f"Bias by {self.bias} against the model's quality, with 95% intervals")

    def _draw_panel(self, axes: Any, quality: Criterion, bias: Criterion) -> dict[int, Any]:
        """Return each model's marker for the legend, by the model's index."""
        markers = {}
        for number, (model, shape) in enumerate(zip(self.models, cycle("*osD^vPX<"))):
            if quality in model.measures and bias in model.measures:
                x, y = model.measures[quality].estimate, model.measures[bias].estimate
                colour, size = (f"C{number - 1}", 8) if number else ("black", 14)
                axes.plot(x.interval, [y.value] * 2, [x.value] * 2, y.interval, color=colour, alpha=0.35)
                markers[number] = axes.plot(x.value, y.value, shape, color=colour, markersize=size, zorder=3)[0]
        axes.axhline(bias.best, color="grey", linestyle="--", linewidth=1)
        axes.annotate("no bias", (0.01, bias.best), (0, 3), axes.get_yaxis_transform(), "offset points", color="grey")
        axes.set(xlabel=f"{quality.heading}: a better model is further right", ylabel=f"Bias: {bias.heading}")
        axes.xaxis.set_inverted(quality.goal == _LOWER)
        return markers
