"""Opening predictions and gold files, choosing the tasks that they answer, and pairing their rows."""

import tempfile
import zlib
from collections import defaultdict, deque
from functools import cache
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, is_zipfile

from biasfix.core.errors import InputError, first_line
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import Format
from biasfix.formats.write.escapes import without_formula_guard
from biasfix.moderation.evaluate.answers import Answer, AnswerReader
from biasfix.moderation.evaluate.tasks import FIELDS, Subtask

_MAX_MEMBER = 200 << 20  # bytes, unpacked
_MEMBER_NAMES = {task: f"task{number}.json" for number, task in enumerate(Subtask, 1)}
_FAULTS = {"extra": "is not in the gold", "repeated": "is repeated", "missing": "has no prediction"}


class SystemOutput:
    """One system's predictions: one file, or a submission's zip with a file for each task."""

    def __init__(self, path: Path, reader: AnswerReader, input_format: Format | None) -> None:
        self._path = path
        suffix = path.suffix.lower()
        self.is_zip = suffix == ".zip" or (path != STDIN and suffix != ".xlsx" and path.is_file() and is_zipfile(path))
        if not self.is_zip:
            self._rows = dict.fromkeys(Subtask, reader.read(path, gold=False, input_format=input_format))
            return
        try:
            self._rows = _read_zip(path, reader)
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path}: not a readable zip ({first_line(error)})", "make it again") from error

    def rows(self, task: Subtask) -> list[Answer]:
        if task not in self._rows:
            raise InputError(f"{self._path}: no file for {task} in it", f"add TEAM_{_MEMBER_NAMES[task]}")
        return self._rows[task]


def _read_zip(path: Path, reader: AnswerReader) -> dict[Subtask, list[Answer]]:
    rows: dict[Subtask, list[Answer]] = {}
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
            rows[task] = reader.read(unpacked, gold=False, name=f"{path}: {name}")
    if not rows:
        raise InputError(f"{path}: not a submission", "it needs TEAM_task1.json, TEAM_task2.json and TEAM_task3.json")
    return rows


def gold_files(paths: list[Path], task: Subtask) -> list[Path]:
    """Expand folders. A folder has the shared task's subfolders, or else biased.json and non-biased.json."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        detection, biased_only = path / "detection", path / "classification and mitigation"
        folders = [folder for folder in (detection, biased_only) if folder.is_dir()] or [path]
        folder = folders[0] if task is Subtask.DETECTION else folders[-1]
        for name in ["biased.json"] if folder == biased_only else ["biased.json", "non-biased.json"]:
            if not (folder / name).is_file():
                raise InputError(f"{folder / name}: no such file", "pass --gold a file, or the shared task's folder")
            files.append(folder / name)
    return files


def gold_by_task(
    paths: list[Path], systems: list[SystemOutput], only: Subtask | None, reader: AnswerReader
) -> dict[Subtask, list[Answer]]:
    """The tasks to score, with their gold rows. The first task gives the headline."""
    read = cache(reader.read)

    def gold_for(task: Subtask) -> list[Answer]:
        return [row for path in gold_files(paths, task) for row in read(path, gold=True)]

    if only or systems[0].is_zip:
        return {task: gold_for(task) for task in ([only] if only else Subtask)}
    # The shared task's folder has two sets of rows. Use the set whose texts are closer to the predictions'.
    predictions = systems[0].rows(Subtask.DETECTION)
    candidates = [gold_for(Subtask.DETECTION), gold_for(Subtask.MITIGATION)]
    if Subtask.DETECTION not in _answered(predictions):
        candidates.reverse()
    texts = {row.source for row in predictions}
    gold = min(candidates, key=lambda rows: 0 if None in texts else len(texts ^ {row.source for row in rows}))
    tasks = _shared_tasks(predictions, gold)
    answered_by_all = [task for task in tasks if all(task in _answered(system.rows(task)) for system in systems)]
    return dict.fromkeys(answered_by_all or tasks, gold)


def _answered(rows: list[Answer]) -> list[Subtask]:
    headline_first = Subtask.MITIGATION, Subtask.DETECTION, Subtask.CLASSIFICATION
    return [task for task in headline_first if any(row.answers(task) for row in rows)]


def _shared_tasks(predictions: list[Answer], gold: list[Answer]) -> list[Subtask]:
    predicted, in_gold = _answered(predictions), _answered(gold)
    if not (shared := [task for task in predicted if task in in_gold]):
        place = (gold if predicted else predictions)[0].place
        fields = " or ".join(f"`{FIELDS[task][0]}`" for task in predicted or in_gold or Subtask)
        message = f"{place}: nothing to score in {len(predictions)} predictions and {len(gold)} gold rows"
        raise InputError(message, f"each row needs its source `text` and {fields}")
    if len(shared) > 1 and len({row.biased for row in gold} - {None}) < 2:  # such as a file of biased rows only
        return [task for task in shared if task is not Subtask.DETECTION]
    return shared


def align(predictions: list[Answer], gold: list[Answer], task: Subtask) -> list[Answer]:
    """The prediction for each gold row that answers `task`. Predictions may cover only those rows, or all rows."""
    scored = [row for row in gold if row.answers(task)]
    covered = scored if len(predictions) <= len(scored) else gold
    counts = f"{len(predictions)} predictions, {len(covered)} gold rows"
    sourceless = [row for row in predictions if row.source is None]
    if not sourceless:
        predictions = _order_by_text(predictions, covered, counts)
    elif len(sourceless) < len(predictions):
        raise InputError(f"{sourceless[0].place}: no source text, which other rows have ({counts})", "add it")
    elif len(predictions) != len(covered):
        first = max(predictions, covered, key=len)[min(len(predictions), len(covered))]
        raise InputError(f"{first.place}: nothing to pair it with ({counts})", "pass one prediction for each gold row")
    else:
        sources = {_key(row.source) for row in gold} - {""}
        for row in predictions:
            if names := [name for name, text in row.other_texts if _key(text) in sources]:
                raise InputError(f"{row.place}: its source text seems to be in {names[0]!r}", f"add --field {names[0]}")
    aligned = [prediction for prediction, row in zip(predictions, covered, strict=True) if row.answers(task)]
    if blank := [row for row in aligned if not row.answers(task)]:
        message = f"{blank[0].place}: no `{FIELDS[task][0]}` ({len(blank)} of {len(aligned)} predictions lack it)"
        raise InputError(message, "fill it in")
    return aligned


def _order_by_text(predictions: list[Answer], gold: list[Answer], counts: str) -> list[Answer]:
    """A text that the gold repeats is paired in order of appearance."""
    unmatched: dict[str, deque[int]] = defaultdict(deque)
    for index, row in enumerate(gold):
        unmatched[_key(row.source)].append(index)
    matched: dict[int, Answer] = {}
    faults: dict[str, list[Answer]] = {"extra": [], "repeated": []}
    for row in predictions:
        if indexes := unmatched.get(_key(row.source)):
            matched[indexes.popleft()] = row
        else:
            faults["extra" if indexes is None else "repeated"].append(row)
    faults["missing"] = [row for index, row in enumerate(gold) if index not in matched]
    if kinds := [kind for kind in faults if faults[kind]]:
        first = faults[kinds[0]][0]
        tally = ", ".join(f"{len(faults[kind])} {kind}" for kind in kinds)
        message = f"{first.place}: {(first.source or '')[:40]!r} {_FAULTS[kinds[0]]} ({counts}: {tally})"
        raise InputError(message, "pass one prediction for each gold row, with its source text unchanged")
    return [matched[index] for index in range(len(gold))]


def _key(source: str | None) -> str:
    """A gold text may start with a quote mark of its own, which in a CSV of predictions reads as a formula guard."""
    return " ".join(without_formula_guard(source or "").split())
