"""The nine GLUE tasks (Wang et al., 2019), from the benchmark's TSV files or the hub's Parquet files."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from biasfix.core.errors import InputError
from biasfix.core.progress import log
from biasfix.formats.read.reader import read_text
from biasfix.lm.audit.data import Cells, read_columns

GlueRow = tuple[list[str], float]  # the texts, and the label
_ENTAILMENT = ("entailment", "not_entailment")
_PAIR = ("sentence1", "sentence2")
_ORIGINAL = "use GLUE's original file"


@dataclass(frozen=True)
class GlueTask:
    folder: str
    columns: tuple[str, ...]  # in the TSV files: the texts, and then the label
    hub_texts: tuple[str, ...] = ()  # the texts' columns on the hub, if they have other names there
    classes: tuple[str, ...] = ("0", "1")  # empty for a regression
    metrics: tuple[str, ...] = ("accuracy",)
    splits: tuple[str, ...] = ("",)  # the suffixes of the validation files


TASKS = {
    "cola": GlueTask("CoLA", ("sentence", "label"), metrics=("matthews",)),
    "mnli": GlueTask(
        "MNLI",
        (*_PAIR, "gold_label"),
        hub_texts=("premise", "hypothesis"),
        classes=("entailment", "neutral", "contradiction"),
        splits=("_matched", "_mismatched"),
    ),
    "mrpc": GlueTask("MRPC", ("#1 String", "#2 String", "Quality"), hub_texts=_PAIR, metrics=("f1", "accuracy")),
    "qnli": GlueTask("QNLI", ("question", "sentence", "label"), classes=_ENTAILMENT),
    "qqp": GlueTask("QQP", ("question1", "question2", "is_duplicate"), metrics=("accuracy", "f1")),
    "rte": GlueTask("RTE", (*_PAIR, "label"), classes=_ENTAILMENT),
    "sst2": GlueTask("SST-2", ("sentence", "label")),
    "stsb": GlueTask("STS-B", (*_PAIR, "score"), classes=(), metrics=("spearman", "pearson")),
    "wnli": GlueTask("WNLI", (*_PAIR, "label")),
}


def task_key(name: str) -> str:
    return name.lower().replace("-", "")


def task_files(name: str, root: Path) -> list[list[Path]]:
    """The training files, and then those of each validation split. Empty unless `root` is or has the task's folder."""
    paths = [root, *sorted(root.iterdir())]
    if not (folder := next((path for path in paths if path.is_dir() and task_key(path.resolve().name) == name), None)):
        return []
    splits = []
    for tsv, parquet in [("train", "train"), *((f"dev{end}", f"validation{end}") for end in TASKS[name].splits)]:
        if not (files := [*folder.glob(f"{tsv}.tsv")] or sorted(folder.glob(f"{parquet}-*.parquet"))):
            raise InputError(f"{folder}: no {tsv}.tsv there", "pass the task's whole folder")
        splits.append(files)
    return splits


def read_task(name: str, path: Path) -> list[GlueRow]:
    task = TASKS[name]
    if path.suffix == ".parquet":
        columns = (*(task.hub_texts or task.columns[:-1]), "label")
        rows = read_columns(path, columns, f"GLUE's {task.folder}", allow_blank=True)
    else:
        rows = _read_tsv(path, task.columns, header=["source", "label", "mark", "sentence"] if name == "cola" else None)
    return [(cells[:-1], _parse_label(task, cells[-1].strip(), place)) for place, cells in rows]


def _read_tsv(path: Path, columns: tuple[str, ...], header: list[str] | None) -> list[Cells]:
    """GLUE's files have no quoting and many stray quotation marks, so a CSV reader would merge rows."""
    lines = list(enumerate(re.split(r"\r\n?|\n", read_text(path)), 1))
    header = header or lines.pop(0)[1].split("\t")
    if missing := [column for column in columns if column not in header]:
        raise InputError(f"{path}: no column {missing[0]!r}", _ORIGINAL)
    # MNLI's rows may have fewer raters' labels than its header has, and the gold label comes last.
    indexes = [-1 if column == "gold_label" else header.index(column) for column in columns]
    rows, broken = [], []
    for place, cells in ((f"{path}, line {number}", line.split("\t")) for number, line in lines if line.strip()):
        if len(cells) <= max(indexes):
            broken.append(f"{place}: it has {len(cells)} of {len(header)} cells")
        else:
            rows.append((place, [cells[index] for index in indexes]))
    # QQP's original files have a few questions with a line break in them.
    if len(broken) > (len(rows) // 1000 if columns == TASKS["qqp"].columns else 0):
        raise InputError(broken[0], "fix or remove it")
    if broken:
        log.warning("%s; left out %d such lines", broken[0], len(broken))
    if not rows:
        raise InputError(f"{path}: no rows", _ORIGINAL)
    return rows


def _parse_label(task: GlueTask, cell: str, place: str) -> float:
    if cell in task.classes:
        return task.classes.index(cell)
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if value in range(len(task.classes)) or (not task.classes and math.isfinite(value)):
        return value
    raise InputError(f"{place}: the label is {cell[:30]!r}", f"make it {' or '.join(task.classes) or 'a number'}")
