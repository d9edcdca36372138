"""The score command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from biasfix.cli import options
from biasfix.moderation.evaluate.tasks import ScoringProfile, Subtask


def score(
    context: Context,
    predictions: Annotated[Path, Argument(help="A system's output, or a submission's zip; - is standard input.")],
    gold: Annotated[list[Path], Option(help="The correct answers: a file, or the shared task's folder. Repeatable.")],
    against: Annotated[Path | None, Option(help="Another system's predictions, for a paired test.")] = None,
    profile: Annotated[
        ScoringProfile | None, Option(help="nlpcc2025, the default for a zip, imitates the leaderboard's scorer.")
    ] = None,
    task: Annotated[Subtask | None, Option(help="Score only this task. Default: all that the files answer.")] = None,
    models: Annotated[bool, Option(help="Also use models, to check for bias, meaning and names in rewrites.")] = True,
    pack: Annotated[str, Option(help="A shipped pack's name, or a folder made by train.")] = "default",
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    prefix: Annotated[str, Option(help="The --prefix that biasfix wrote its fields with.", show_default=False)] = "",
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score verdicts, labels or rewrites, with a 95% interval and a do-nothing baseline for each metric.

    Example: biasfix score predictions.json --gold gold.json
    """
    from biasfix.moderation.evaluate import api

    arguments = {name: value for name, value in context.params.items() if name != "as_json"}
    report = api.score(**arguments)
    print(json.dumps(report.to_dict(), allow_nan=False) if as_json else report)
