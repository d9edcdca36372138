"""Results as JSON, and as tables for people."""

import json
import math
from dataclasses import dataclass
from typing import Any

from biasfix.formats.write.escapes import printable
from biasfix.moderation.evaluate.leaderboard import PUBLISHED
from biasfix.moderation.evaluate.tasks import BASELINES, Result
from biasfix.stats.bootstrap import Estimate, PairedEstimates
from biasfix.stats.metrics import mean_estimate

_WORDS = {"f1": "F1", "auc": "AUC", "bleu": "BLEU", "meteor": "METEOR", "rouge": "ROUGE-L", "l": ""}
_FEW_ROWS = 30


@dataclass(frozen=True)
class Report:
    results: list[Result]
    submission: bool  # if so, the headline is the mean of the three tasks
    notes: list[str]

    @property
    def headline(self) -> PairedEstimates:
        figures = [result.headline[1] for result in self.results]
        return mean_of(figures) if self.submission else figures[0]

    @property
    def signature(self) -> str:
        signatures = [result.signature for result in self.results]
        return f"mean of: {' ; '.join(signatures)}" if self.submission else signatures[0]


def mean_of(figures: list[PairedEstimates]) -> PairedEstimates:
    columns = zip(*(vars(figure).values() for figure in figures), strict=True)
    return PairedEstimates(*(mean_estimate(list(column)) for column in columns if all(column)))


def as_json(report: Report) -> str:
    def scored(figure: PairedEstimates) -> dict[str, Any]:
        fields = _fields(figure)
        return {"score": fields.pop("value")} | fields

    tasks = {
        result.task: scored(result.headline[1])
        | {"metric": result.headline[0], "rows": result.rows, "signature": result.signature, "notes": result.notes}
        | {"figures": {name: _fields(figure) for name, figure in result.figures.items()}}
        for result in report.results
    }
    whole = scored(report.headline) | {"signature": report.signature, "tasks": tasks}
    whole["task"] = "submission" if report.submission else report.results[0].task
    if report.submission:
        whole["leaderboard"] = {team: dict(zip(tasks, scores, strict=True)) for team, scores in PUBLISHED.items()}
    return json.dumps(whole | {"notes": report.notes}, allow_nan=False)


def _fields(figure: PairedEstimates) -> dict[str, Any]:
    def number(value: float) -> float | None:
        return None if math.isnan(value) else round(value, 12)

    def ranged(estimate: Estimate) -> dict[str, Any]:
        return {"value": number(estimate.value), "interval": list(map(number, estimate.interval))}

    fields = ranged(figure.system) | {"baseline": number(figure.baseline.value)}
    fields["over_baseline"] = ranged(figure.system - figure.baseline)
    if figure.other:
        difference = ranged(figure.system - figure.other)
        fields["against"] = {"value": number(figure.other.value), "difference": difference, "p": number(figure.p_value)}
    return fields


def as_text(report: Report) -> str:
    blocks = [_task(result) for result in report.results]
    if report.submission:
        blocks.append(_leaderboard(report))
    return printable("\n\n".join("\n".join(block) for block in blocks))


def _task(result: Result) -> list[str]:
    name, headline = result.headline
    lines = [f"{result.task.capitalize()}, {result.rows} rows. The baseline is {BASELINES[result.task]}."]
    lines += _figures({_title(name): figure for name, figure in result.figures.items()})
    lines.append(_verdict(_title(name), headline, result.rows))
    return [*lines, *result.notes, f"Signature: {result.signature}"]


def _leaderboard(report: Report) -> list[str]:
    figures = [result.headline[1] for result in report.results]
    teams = {"This submission": [figure.system.value for figure in figures]}
    teams["Doing nothing, on the same rows"] = [figure.baseline.value for figure in figures]
    teams |= {f"Published: {team}": list(scores) for team, scores in PUBLISHED.items()}
    rows = [[team, *map(_shown, [*scores, sum(scores) / len(scores)])] for team, scores in teams.items()]
    table = _table([["", *(result.task for result in report.results), "mean"], *rows])
    return ["NLPCC-2025 Task 7", *_figures({"mean of the tasks": report.headline}), "", *table, *report.notes]


def _figures(figures: dict[str, PairedEstimates]) -> list[str]:
    rows = [["", "score", "95% interval", "baseline"]]
    for name, figure in figures.items():
        rows.append([name, _shown(figure.system.value), _range(figure.system), _shown(figure.baseline.value)])
        if figure.other:
            gap = figure.system - figure.other
            rows[0][4:] = ["other", "difference", "95% interval", "p"]
            rows[-1] += [_shown(figure.other.value), _shown(gap.value, "+"), _range(gap, "+"), _shown(figure.p_value)]
    return _table(rows)


def _verdict(name: str, figure: PairedEstimates, rows: int) -> str:
    gain = figure.system - figure.baseline
    low, high = gain.interval
    if rows < _FEW_ROWS:
        return (
            f"Headline: {name} {_shown(figure.system.value)}. With so few rows the intervals are too narrow to trust."
        )
    how = "above" if low > 0 else "below" if high < 0 else "not distinguishable from"
    return f"Headline: {name} {_shown(figure.system.value)}, {how} the baseline ({_range(gain, '+')})."


def _title(name: str) -> str:
    return " ".join(filter(None, (_WORDS.get(word, word) for word in name.split("_"))))


def _shown(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}.3f}"


def _range(estimate: Estimate, sign: str = "") -> str:
    return "n/a" if math.isnan(estimate.value) else " to ".join(_shown(end, sign) for end in estimate.interval)


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows]
