"""The score command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from biasfix.cli import options
from biasfix.core.errors import BiasfixError
from biasfix.formats.read.opening import STDIN
from biasfix.moderation.evaluate.answers import Profile, Reader, Task


def score(
    predictions: Annotated[Path, Argument(help="Anyone's output, or a submission's zip; - is standard input.")],
    gold: Annotated[list[Path], Option(help="The right answers: a file, or the shared task's folder. Repeatable.")],
    against: Annotated[Path | None, Option(help="Another system's predictions, for a paired test.")] = None,
    profile: Annotated[
        Profile | None, Option(help="nlpcc2025 reconstructs the leaderboard's scorer. Default: that for a zip only.")
    ] = None,
    task: Annotated[Task | None, Option(help="Score only this. Default: all that the fields allow.")] = None,
    models: Annotated[
        bool, Option(help="Whether to add the figures that need models: bias removed, meaning and names kept.")
    ] = True,
    pack: Annotated[str, Option(help="A shipped pack's name, or a folder made by train.")] = "default",
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    prefix: Annotated[str, Option(help="The --prefix that biasfix wrote its fields with.", show_default=False)] = "",
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score verdicts, labels or rewrites, each figure with its interval and its do-nothing baseline.

    Example: biasfix score predictions.json --gold gold.json
    """
    from biasfix.moderation.evaluate import display, inputs, leaderboard
    from biasfix.moderation.evaluate.tasks import Settings
    from biasfix.moderation.packs.pack import Pack

    if [predictions, against, *gold].count(STDIN) > 1:
        raise BiasfixError("only one input can be standard input; give the others as files")
    reader = Reader(field, encoding, prefix, task)
    systems = [inputs.read_system(path, reader, input_format) for path in (predictions, against) if path]
    zipped = bool(systems[0].submission)
    profile = profile or (Profile.NLPCC2025 if zipped else Profile.STANDARD)
    settings = Settings(profile, seed, Pack.open(pack) if models else None)
    results = [scoring() for scoring in inputs.plan(systems, gold, task, reader, settings)]
    whole, notes = zipped and task is None, []
    if whole and not leaderboard.is_test_set([path for each in Task for path in inputs.gold_files(gold, each)]):
        notes.append("This gold is not the task's test set, so the published figures are on other rows.")
    if whole and profile is Profile.STANDARD:
        notes.append("The published mitigation figures compare only with --profile nlpcc2025.")
    report = display.Report(results, whole, notes)
    print(display.as_json(report) if as_json else display.as_text(report))
