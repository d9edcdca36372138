"""From the paths that a user gives to the scoring that they call for."""

import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from biasfix.core.errors import BiasfixError, first_line
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.rows import Format
from biasfix.moderation.evaluate.answers import Answer, Reader, Task
from biasfix.moderation.evaluate.tasks import Scoring, Settings, tasks_of

_LARGEST_MEMBER = 200 << 20  # bytes, unpacked
_MEMBERS = {f"task{number}.json": task for number, task in enumerate(Task, 1)}


@dataclass(frozen=True)
class System:
    """One file of predictions, or the three of a submission."""

    name: str
    rows: list[Answer]
    submission: dict[Task, list[Answer]]

    def on(self, task: Task) -> list[Answer]:
        if self.submission and task not in self.submission:
            raise BiasfixError(f"{self.name}: no file for {task} in it; add TEAM_task{list(Task).index(task) + 1}.json")
        return self.submission.get(task, self.rows)


def read_system(path: Path, reader: Reader, form: Format | None) -> System:
    if path == STDIN or not (path.suffix.lower() == ".zip" or _is_zip(path)):
        return System(str(path), reader.predictions(path, form=form), {})
    try:
        return System(str(path), [], _submission(path, reader))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise BiasfixError(f"{path}: not a readable zip ({first_line(error)}); make it again") from error


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() != ".xlsx" and path.is_file() and zipfile.is_zipfile(path)


def _submission(path: Path, reader: Reader) -> dict[Task, list[Answer]]:
    found: dict[Task, list[Answer]] = {}
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        for member in archive.infolist():
            name = PurePosixPath(member.filename).name
            task = _MEMBERS.get(name.lower()[-len("task1.json") :])
            if task is None or name.startswith("._"):  # macOS adds those
                continue
            if task in found:
                raise BiasfixError(f"{path}: more than one file for {task}, {name} among them; keep one")
            if member.file_size > _LARGEST_MEMBER:
                raise BiasfixError(f"{path}: {name} unpacks to over {_LARGEST_MEMBER >> 20} MB; unpack and score it")
            unpacked = Path(folder, "member.json")
            unpacked.write_bytes(archive.read(member))
            found[task] = reader.predictions(unpacked, f"{path}: {name}")
    if not found:
        raise BiasfixError(f"{path}: not a submission; it needs TEAM_task1.json, TEAM_task2.json and TEAM_task3.json")
    return found


def gold_files(paths: list[Path], task: Task | None) -> list[Path]:
    """A folder is the shared task's, or holds biased.json and non-biased.json itself."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        parts = path / "detection", path / "classification and mitigation"
        present = [part for part in parts if part.is_dir()] or [path]
        folder = present[0] if task in (Task.DETECTION, None) else present[-1]
        names = ["biased.json"] if folder == parts[1] else ["biased.json", "non-biased.json"]
        if absent := [folder / name for name in names if not (folder / name).is_file()]:
            raise BiasfixError(f"{absent[0]}: no such file; give --gold a file, or the shared task's gold folder")
        files += [folder / name for name in names]
    return files


def plan(
    systems: list[System], gold: list[Path], task: Task | None, reader: Reader, settings: Settings
) -> list[Scoring]:
    """All rows are read and aligned here, so that a fault shows before any long work."""
    loaded: dict[Path, list[Answer]] = {}

    def gold_for(wanted: Task | None) -> list[Answer]:
        files = gold_files(gold, wanted)
        loaded.update({path: reader.gold(path) for path in files if path not in loaded})
        return [row for path in files for row in loaded[path]]

    mine = systems[0]
    if task or mine.submission:
        tasks = [task] if task else list(Task)
        return [Scoring(each, gold_for(each), [system.on(each) for system in systems], settings) for each in tasks]
    # The shared task's folder has two sets of rows, and one file of predictions answers one of them.
    texts = {row.source for row in mine.rows}
    sets = [gold_for(each) for each in (Task.DETECTION, Task.MITIGATION)]
    if not any(row.answers(Task.DETECTION) for row in mine.rows):
        sets.reverse()
    rows = min(sets, key=lambda rows: 0 if None in texts else len(texts ^ {row.source for row in rows}))
    tasks = tasks_of(mine.rows, rows)
    tasks = [t for t in tasks if all(any(row.answers(t) for row in s.on(t)) for s in systems)] or tasks
    return [Scoring(each, rows, [system.on(each) for system in systems], settings) for each in tasks]
