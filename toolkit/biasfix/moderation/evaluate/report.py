"""The scores as JSON and as text."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from biasfix.formats.write.escapes import printable
from biasfix.moderation.evaluate.scoring import TaskScore
from biasfix.moderation.evaluate.tasks import Subtask
from biasfix.stats.bootstrap import FEW_ROWS, Estimate, PairedEstimates
from biasfix.stats.display import estimate_json, json_number, text_table
from biasfix.stats.metrics import mean_estimate

# The published results of NLPCC-2025 Task 7: detection F1, macro-F1, and the mean of BLEU, METEOR and ROUGE-L.
_LEADERBOARD = {
    "Winner (ZZU-NLP)": (0.850, 0.646, 0.294),
    "Runner-up in each task": (0.741, 0.548, 0.293),
    "Cloud Lab (Qwen2.5-7B)": (0.720, 0.453, 0.265),
}
_BASELINES = dict(zip(Subtask, ("flagging every row", "giving every label", "copying the input"), strict=True))
_TITLE_WORDS = {"f1": "F1", "auc": "AUC", "bleu": "BLEU", "meteor": "METEOR", "rouge": "ROUGE-L", "l": ""}
_json_number = partial(json_number, digits=12)
_estimate_json = partial(estimate_json, digits=12)


@dataclass(frozen=True)
class ScoreReport:
    """The scores of every task. `str()` is the command's report, and `to_dict()` is its JSON."""

    tasks: list[TaskScore]
    is_submission: bool  # if so, the headline is the mean of the three tasks
    notes: list[str]

    @property
    def headline(self) -> PairedEstimates:
        if not self.is_submission:
            return self.tasks[0].headline
        fields = zip(*(vars(result.headline).values() for result in self.tasks), strict=True)
        return PairedEstimates(*(mean_estimate(list(estimates)) for estimates in fields if None not in estimates))

    @property
    def signature(self) -> str:
        signatures = [result.signature for result in self.tasks]
        return f"mean of: {' ; '.join(signatures)}" if self.is_submission else signatures[0]

    def to_dict(self) -> dict[str, Any]:
        tasks = {
            str(result.task): _metric_json(result.headline, key="score")
            | {"metric": result.headline_name, "rows": result.rows, "signature": result.signature}
            | {"notes": result.notes, "figures": {name: _metric_json(item) for name, item in result.metrics.items()}}
            for result in self.tasks
        }
        report = _metric_json(self.headline, key="score") | {"signature": self.signature, "tasks": tasks}
        report["task"] = "submission" if self.is_submission else next(iter(tasks))
        if self.is_submission:
            report["leaderboard"] = {team: dict(zip(tasks, row, strict=True)) for team, row in _LEADERBOARD.items()}
        return report | {"notes": self.notes}

    def __str__(self) -> str:
        blocks = [*map(_task_lines, self.tasks), *([self._leaderboard_lines()] if self.is_submission else [])]
        return printable("\n\n".join("\n".join(lines) for lines in blocks))

    def _leaderboard_lines(self) -> list[str]:
        teams = {
            "This submission": [result.headline.system.value for result in self.tasks],
            "Doing nothing, on the same rows": [result.headline.baseline.value for result in self.tasks],
        } | {f"Published: {team}": list(scores) for team, scores in _LEADERBOARD.items()}
        rows = [["", *(result.task for result in self.tasks), "mean"]]
        rows += [[team, *map(_decimal, [*scores, sum(scores) / len(scores)])] for team, scores in teams.items()]
        mean = _metric_lines({"mean of the tasks": self.headline})
        return ["NLPCC-2025 Task 7", *mean, "", *_indented_table(rows), *self.notes]


def _metric_json(metric: PairedEstimates, key: str = "value") -> dict[str, Any]:
    fields = _estimate_json(metric.system, key) | {"baseline": _json_number(metric.baseline.value)}
    fields["over_baseline"] = _estimate_json(metric.system - metric.baseline)
    if metric.other:
        value, p_value = _json_number(metric.other.value), _json_number(metric.p_value)
        fields["against"] = {"value": value, "difference": _estimate_json(metric.system - metric.other), "p": p_value}
    return fields


def _task_lines(result: TaskScore) -> list[str]:
    headline = f"Headline: {_title(result.headline_name)} {_decimal(result.headline.system.value)}"
    if result.rows >= FEW_ROWS:
        gain = result.headline.system - result.headline.baseline
        low, high = gain.interval
        relation = "above" if low > 0 else "below" if high < 0 else "not distinguishable from"
        headline += f", {relation} the baseline ({_interval(gain, '+')})"
    title = f"{result.task.capitalize()}, {result.rows} rows. The baseline is {_BASELINES[result.task]}."
    return [title, *_metric_lines(result.metrics), f"{headline}.", *result.notes, f"Signature: {result.signature}"]


def _metric_lines(metrics: dict[str, PairedEstimates]) -> list[str]:
    rows = [["", "score", "95% interval", "baseline"]]
    for name, metric in metrics.items():
        row = [_title(name), _decimal(metric.system.value), _interval(metric.system), _decimal(metric.baseline.value)]
        if metric.other:
            gap = metric.system - metric.other
            rows[0][4:] = ["other", "difference", "95% interval", "p"]
            row += [_decimal(metric.other.value), _decimal(gap.value, "+"), _interval(gap, "+")]
            row.append(_decimal(metric.p_value))
        rows.append(row)
    return _indented_table(rows)


def _indented_table(rows: list[list[str]]) -> list[str]:
    return [f"  {line}" for line in text_table(rows, gap=2, align_right=True)]


def _title(name: str) -> str:
    return " ".join(filter(None, (_TITLE_WORDS.get(word, word) for word in name.split("_"))))


def _decimal(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}.3f}"


def _interval(estimate: Estimate, sign: str = "") -> str:
    return "n/a" if math.isnan(estimate.value) else " to ".join(_decimal(end, sign) for end in estimate.interval)
