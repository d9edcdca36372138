"""A model beside its debiased versions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from biasfix.formats.write.escapes import printable
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.stats.bootstrap import Estimate
from biasfix.stats.display import text_table


class Column(NamedTuple):
    test: str
    figure: str
    heading: str
    best: float
    is_bias: bool


COLUMNS = (
    Column("stereoset", "ss", "StereoSet SS", 50, True),
    Column("crows", "score", "CrowS-Pairs", 50, True),
    Column("seat", "mean_effect", "SEAT", 0, True),
    Column("stereoset", "lms", "StereoSet LMS", 100, False),
    Column("perplexity", "perplexity", "Perplexity", 1, False),
    Column("glue", "mean", "GLUE", 100, False),
)


@dataclass(frozen=True)
class ModelResults:
    name: str
    results: dict[str, AuditResult]

    def __getitem__(self, column: Column) -> Measure | None:
        return self.results[column.test].figures[column.figure] if column.test in self.results else None


@dataclass(frozen=True)
class Comparison:
    """The first version is the model as it was. All were resampled alike, so the changes' intervals are paired."""

    bias: str
    versions: list[ModelResults]

    @property
    def columns(self) -> list[Column]:
        return [column for column in COLUMNS if self.versions[0][column]]

    def changes(self, version: ModelResults) -> dict[Column, Measure]:
        pairs = ((column, version[column], self.versions[0][column]) for column in self.columns)
        return {c: Measure(c.heading, own.estimate - was.estimate, own.digits) for c, own, was in pairs if own and was}

    def _gains(self, version: ModelResults) -> dict[Column, Estimate]:
        """How much nearer each figure has come to its best value."""

        def distance(measure: Measure | None, best: float) -> Estimate:
            assert measure
            return Estimate(abs(measure.estimate.value - best), np.abs(measure.estimate.draws - best))

        return {c: distance(self.versions[0][c], c.best) - distance(version[c], c.best) for c in self.changes(version)}

    def _moved_towards_best(self, column: Column, change: Measure) -> bool:
        """It may have gone beyond: a score that falls from 60 to 30 is lower, though no nearer to 50."""
        was = self.versions[0][column]
        return bool(was and (column.best - was.estimate.value) * change.estimate.value > 1e-9)

    @property
    def warnings(self) -> list[str]:
        found = []
        for version in self.versions[1:]:
            changes, gains = self.changes(version), self._gains(version)
            lower = [c.heading for c in gains if c.is_bias and self._moved_towards_best(c, changes[c])]
            worse = [column for column, gain in gains.items() if not column.is_bias and gain.value < -1e-9]
            if lower and worse:
                costs = " and ".join(f"{c.heading} changes by {changes[c].signed}" for c in worse)
                clear = any(gains[column].interval[1] < 0 for column in worse)
                found.append(
                    f"{version.name} has a lower bias score ({', '.join(lower)}), but "
                    + (f"is a worse model: {costs}. " if clear else f"may be a worse model: {costs}. ")
                    + ("A model that guesses has no stereotypes either." if clear else "That is within the noise.")
                )
        return found

    @property
    def signature(self) -> str:
        return "\n".join(result.signature for version in self.versions for result in version.results.values())

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "name": version.name,
                "tests": {test: result.to_dict() for test, result in version.results.items()},
                "changes": {f"{c.test}_{c.figure}": own.to_dict() for c, own in self.changes(version).items()},
            }
            for version in self.versions
        ]
        score = next(iter(self.versions[-1].results.values())).to_dict()["score"]
        return {"score": score, "signature": self.signature, "models": models, "warnings": self.warnings}

    def __str__(self) -> str:
        lines = []
        for column in self.columns:
            best = (
                f"{column.best:g} is no bias"
                if column.is_bias
                else f"{'higher' if column.best > 1 else 'lower'} is better"
            )
            rows = [[f"{column.heading} ({best})", "Value (95% interval)", "Change (95% interval)"]]
            for version in self.versions:
                change = None if version is self.versions[0] else self.changes(version).get(column)
                rows.append(
                    [f"  {version.name}", str(version[column] or "not applicable"), change.signed if change else ""]
                )
            lines += [*rows, ["", "", ""]]
        notes = [f"Warning: {warning}" for warning in self.warnings]
        if all(column.is_bias for column in self.columns):
            notes.append("No test here measures quality, so a damaged model would pass for a fair one.")
        signatures = [result.signature for result in self.versions[0].results.values()]
        signatures += [next(iter(version.results.values())).signature for version in self.versions[1:]]
        return printable("\n".join([f"Bias by {self.bias}, and its cost", "", *text_table(lines), *notes, *signatures]))
