"""The public function `score`."""

from collections.abc import Sequence
from pathlib import Path

from biasfix.core.arguments import as_list, public_function, require_choice
from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.formats.download.sources import blob_id, sources
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import Format
from biasfix.moderation.evaluate.answers import AnswerReader
from biasfix.moderation.evaluate.inputs import SystemOutput, gold_by_task, gold_files
from biasfix.moderation.evaluate.report import ScoreReport
from biasfix.moderation.evaluate.scoring import TaskScore
from biasfix.moderation.evaluate.tasks import ScoringProfile, Subtask
from biasfix.moderation.packs.pack import Pack


@public_function
def score(
    predictions: StrPath,
    *,
    gold: StrPath | Sequence[StrPath],
    against: StrPath | None = None,
    profile: str | None = None,
    task: str | None = None,
    models: bool = True,
    pack: StrPath = "default",
    field: str | None = None,
    encoding: str | None = None,
    input_format: str | None = None,
    prefix: str = "",
    seed: int = 0,
) -> ScoreReport:
    """Score a file of verdicts, labels or rewrites, or a submission's zip, against the `gold` answers.

    The arguments are the options of `biasfix score`. `models=False` is --no-models.
    """
    paths = [Path(path) for path in (predictions, against) if path is not None]
    if not (gold_paths := list(map(Path, as_list(gold)))):
        raise UsageError("--gold is empty", "pass a file with the correct answers")
    if [*paths, *gold_paths].count(STDIN) > 1:
        raise UsageError("only one input can be standard input", "pass the others as files")
    require_choice("--task", task, Subtask, optional=True)
    require_choice("--profile", profile, ScoringProfile, optional=True)
    require_choice("--input-format", input_format, Format, optional=True)
    only = Subtask(task) if task else None
    reader = AnswerReader(field, encoding, prefix, only)
    systems = [SystemOutput(path, reader, Format(input_format) if input_format else None) for path in paths]
    profile = ScoringProfile(profile or ("nlpcc2025" if systems[0].is_zip else "standard"))
    opened_pack = Pack.open(pack) if models else None
    # The rows of all tasks are checked first, so that an error comes before any long work.
    results = [
        TaskScore(task, rows, [system.rows(task) for system in systems], seed)
        for task, rows in gold_by_task(gold_paths, systems, only, reader).items()
    ]
    for result in results:
        result.compute(profile, opened_pack)
    is_submission = systems[0].is_zip and only is None
    notes = []
    if is_submission and not _is_test_set(gold_paths):
        notes.append("This gold is not the task's test set, so the published figures are on other rows.")
    if is_submission and profile is ScoringProfile.STANDARD:
        notes.append("The published mitigation figures compare only with --profile nlpcc2025.")
    return ScoreReport(results, is_submission, notes)


def _is_test_set(gold: list[Path]) -> bool:
    official = {source.blob for source in sources()["nlpcc2025"] if source.file.startswith("test_gt/")}
    return {blob_id(path) for task in Subtask for path in gold_files(gold, task) if path.is_file()} == official
