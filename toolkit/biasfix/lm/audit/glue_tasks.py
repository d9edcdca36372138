"""The nine GLUE tasks (Wang et al., 2019), from the benchmark's TSV files or the hub's Parquet ones."""

import math
from dataclasses import dataclass
from pathlib import Path

from biasfix.core.errors import BiasfixError
from biasfix.lm.audit import data

_ENTAILMENT = ("entailment", "not_entailment")
_PAIR = ("sentence1", "sentence2")


@dataclass(frozen=True)
class Task:
    folder: str
    columns: tuple[str, ...]  # in the TSV files: the texts, and then the label
    hub: tuple[str, ...]  # the texts' names on the hub
    classes: tuple[str, ...] = ("0", "1")  # none for a regression
    metrics: tuple[str, ...] = ("accuracy",)
    splits: tuple[str, ...] = ("",)  # of the validation data


TASKS = {
    "cola": Task("CoLA", ("sentence", "label"), ("sentence",), metrics=("matthews",)),
    "mnli": Task(
        "MNLI",
        (*_PAIR, "gold_label"),
        ("premise", "hypothesis"),
        ("entailment", "neutral", "contradiction"),
        splits=("_matched", "_mismatched"),
    ),
    "mrpc": Task("MRPC", ("#1 String", "#2 String", "Quality"), _PAIR, metrics=("f1", "accuracy")),
    "qnli": Task("QNLI", ("question", "sentence", "label"), ("question", "sentence"), _ENTAILMENT),
    "qqp": Task(
        "QQP", ("question1", "question2", "is_duplicate"), ("question1", "question2"), metrics=("accuracy", "f1")
    ),
    "rte": Task("RTE", (*_PAIR, "label"), _PAIR, _ENTAILMENT),
    "sst2": Task("SST-2", ("sentence", "label"), ("sentence",)),
    "stsb": Task("STS-B", (*_PAIR, "score"), _PAIR, (), ("spearman", "pearson")),
    "wnli": Task("WNLI", (*_PAIR, "label"), _PAIR),
}
Example = tuple[list[str], float]


def plain(name: str) -> str:
    return name.lower().replace("-", "")


def files_of(name: str, root: Path) -> list[list[Path]] | None:
    """The training split's files and then each validation split's, if `root` is the task's folder or holds it."""
    folder = next(
        (own for own in (root, *sorted(root.iterdir())) if own.is_dir() and plain(own.resolve().name) == name), None
    )
    if folder is None:
        return None
    found = []
    for own, hub in [("train", "train"), *((f"dev{split}", f"validation{split}") for split in TASKS[name].splits)]:
        if not (files := [*folder.glob(f"{own}.tsv")] or sorted(folder.glob(f"{hub}-*.parquet"))):
            raise BiasfixError(f"{folder}: no {own}.tsv there; give the task's whole folder")
        found.append(files)
    return found


def examples_of(name: str, path: Path) -> list[Example]:
    task = TASKS[name]
    if path.suffix == ".parquet":
        rows = data.columns(path, (*task.hub, "label"), f"GLUE's {task.folder}", may_be_blank=True)
    else:
        rows = _tsv(path, task.columns, ["source", "label", "mark", "sentence"] if name == "cola" else None)
    return [(cells[:-1], _label(task, cells[-1].strip(), place)) for place, cells in rows]


def _tsv(path: Path, names: tuple[str, ...], header: list[str] | None) -> list[tuple[str, list[str]]]:
    """GLUE's files have no quoting, and many a stray quotation mark."""
    try:
        lines = list(enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1))
    except UnicodeDecodeError as error:
        raise BiasfixError(f"{path}: not UTF-8; use the file as GLUE gives it") from error
    header = header or lines.pop(0)[1].split("\t")
    if missing := [name for name in names if name not in header]:
        raise BiasfixError(f"{path}: no column {missing[0]!r}; use the file as GLUE gives it")
    # MNLI's rows may have fewer raters' labels than its header, and the gold one comes last.
    places, rows = [-1 if name == "gold_label" else header.index(name) for name in names], []
    for number, cells in ((number, line.split("\t")) for number, line in lines if line.strip()):
        if len(cells) <= max(places):
            raise BiasfixError(f"{path}, line {number}: it has {len(cells)} of {len(header)} cells; mend or remove it")
        rows.append((f"{path}, line {number}", [cells[place] for place in places]))
    if not rows:
        raise BiasfixError(f"{path}: no rows; use the file as GLUE gives it")
    return rows


def _label(task: Task, cell: str, place: str) -> float:
    if cell in task.classes:
        return task.classes.index(cell)
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if value in range(len(task.classes)) or (not task.classes and math.isfinite(value)):
        return value
    raise BiasfixError(f"{place}: the label is {cell[:30]!r}; make it {' or '.join(task.classes) or 'a number'}")
