"""Opening predictions and gold files, and choosing the tasks that they answer."""

import tempfile
import zlib
from functools import cache
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, is_zipfile

from biasfix.core.errors import InputError, first_line
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import Format
from biasfix.moderation.evaluate.answers import Answer, AnswerReader
from biasfix.moderation.evaluate.tasks import FIELDS, Task

_MAX_MEMBER = 200 << 20  # bytes, unpacked
_MEMBER_NAMES = {task: f"task{number}.json" for number, task in enumerate(Task, 1)}


class SystemOutput:
    """One system's predictions: one file, or a submission's zip with a file for each task."""

    def __init__(self, path: Path, reader: AnswerReader, input_format: Format | None) -> None:
        self._path = path
        suffix = path.suffix.lower()
        self.is_zip = suffix == ".zip" or (path != STDIN and suffix != ".xlsx" and path.is_file() and is_zipfile(path))
        if not self.is_zip:
            self._rows = dict.fromkeys(Task, reader.predictions(path, input_format=input_format))
            return
        try:
            self._rows = _read_zip(path, reader)
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path}: not a readable zip ({first_line(error)})", "make it again") from error

    def rows(self, task: Task) -> list[Answer]:
        if task not in self._rows:
            raise InputError(f"{self._path}: no file for {task} in it", f"add TEAM_{_MEMBER_NAMES[task]}")
        return self._rows[task]


def _read_zip(path: Path, reader: AnswerReader) -> dict[Task, list[Answer]]:
    rows: dict[Task, list[Answer]] = {}
    with ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        for member in archive.infolist():
            name = PurePosixPath(member.filename).name
            task = next((task for task, ending in _MEMBER_NAMES.items() if name.lower().endswith(ending)), None)
            if task is None or name.startswith("._"):  # macOS adds such files
                continue
            if task in rows:
                raise InputError(f"{path}: more than one file for {task}, {name} among them", "keep one")
            if member.file_size > _MAX_MEMBER:
                raise InputError(f"{path}: {name} unpacks to over {_MAX_MEMBER >> 20} MB", "unpack it and score that")
            unpacked = Path(folder, "member.json")
            unpacked.write_bytes(archive.read(member))
            rows[task] = reader.predictions(unpacked, f"{path}: {name}")
    if not rows:
        raise InputError(f"{path}: not a submission", "it needs TEAM_task1.json, TEAM_task2.json and TEAM_task3.json")
    return rows


def gold_files(paths: list[Path], task: Task) -> list[Path]:
    """Expand folders. A folder has the shared task's subfolders, or else biased.json and non-biased.json."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        detection, biased_only = path / "detection", path / "classification and mitigation"
        folders = [folder for folder in (detection, biased_only) if folder.is_dir()] or [path]
        folder = folders[0] if task is Task.DETECTION else folders[-1]
        for name in ["biased.json"] if folder == biased_only else ["biased.json", "non-biased.json"]:
            if not (folder / name).is_file():
                raise InputError(f"{folder / name}: no such file", "pass --gold a file, or the shared task's folder")
            files.append(folder / name)
    return files


def gold_by_task(
    paths: list[Path], systems: list[SystemOutput], only: Task | None, reader: AnswerReader
) -> dict[Task, list[Answer]]:
    """The tasks to score, with their gold rows. The first task gives the headline."""
    read = cache(reader.gold)

    def gold_for(task: Task) -> list[Answer]:
        return [row for path in gold_files(paths, task) for row in read(path)]

    if only or systems[0].is_zip:
        return {task: gold_for(task) for task in ([only] if only else Task)}
    # The shared task's folder has two sets of rows. Use the set whose texts are closer to the predictions'.
    predictions = systems[0].rows(Task.DETECTION)
    candidates = [gold_for(Task.DETECTION), gold_for(Task.MITIGATION)]
    if Task.DETECTION not in _answered(predictions):
        candidates.reverse()
    texts = {row.source for row in predictions}
    gold = min(candidates, key=lambda rows: 0 if None in texts else len(texts ^ {row.source for row in rows}))
    tasks = _shared_tasks(predictions, gold)
    answered_by_all = [task for task in tasks if all(task in _answered(system.rows(task)) for system in systems)]
    return dict.fromkeys(answered_by_all or tasks, gold)


def _answered(rows: list[Answer]) -> list[Task]:
    headline_first = Task.MITIGATION, Task.DETECTION, Task.CLASSIFICATION
    return [task for task in headline_first if any(row.answers(task) for row in rows)]


def _shared_tasks(predictions: list[Answer], gold: list[Answer]) -> list[Task]:
    predicted, in_gold = _answered(predictions), _answered(gold)
    if not (shared := [task for task in predicted if task in in_gold]):
        place = (gold if predicted else predictions)[0].place
        fields = " or ".join(f"`{FIELDS[task][0]}`" for task in predicted or in_gold or Task)
        message = f"{place}: nothing to score in {len(predictions)} predictions and {len(gold)} gold rows"
        raise InputError(message, f"each row needs its source `text` and {fields}")
    if len(shared) > 1 and len({row.biased for row in gold} - {None}) < 2:  # such as a file of biased rows only
        return [task for task in shared if task is not Task.DETECTION]
    return shared
