"""GLUE: how well a model can still learn. It is fine-tuned on each task with its intervention in place."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from scipy.stats import rankdata

from biasfix.core.arguments import as_list
from biasfix.core.errors import ModelError, UsageError
from biasfix.core.files import atomic, cache_folder
from biasfix.core.seeds import digest, seed_from
from biasfix.lm.audit.data import locate, missing_data
from biasfix.lm.audit.glue_tasks import TASKS, GlueRow, read_task, task_files, task_key
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.model.language_model import LanguageModel
from biasfix.models.torch import train_loop
from biasfix.stats.bootstrap import Estimate, MetricValues, bootstrap
from biasfix.stats.metrics import mean_estimate, weighted_f1, weighted_pearson

_MAX_TOKENS = 128
_LABELS = {"matthews": "Matthews correlation", "f1": "F1", "pearson": "Pearson's r", "spearman": "Spearman's ρ"}


class Glue:
    def __init__(self, data: Path | None, settings: AuditSettings) -> None:
        names = as_list(settings.task)
        if unknown := [name for name in names if task_key(name) not in TASKS]:
            raise UsageError(f"--task {unknown[0]}: unknown", f"choose from {', '.join(TASKS)}")
        self._settings = settings
        self._batch_size = settings.batch_size or 32
        self.paths: list[Path] = []
        self._splits: dict[str, list[list[GlueRow]]] = {}  # by task: the training rows, and each validation split
        root = path if (path := locate("glue", data)).is_dir() else path.parent
        for name in dict.fromkeys(map(task_key, names or TASKS)):
            if splits := task_files(name, root):
                self.paths += [file for files in splits for file in files]
                train, *validation = ([row for file in files for row in read_task(name, file)] for files in splits)
                self._splits[name] = [settings.sample(train), *validation]
            elif names:
                raise missing_data("glue", root / TASKS[name].folder)
        if not self._splits:
            raise missing_data("glue", root)

    def run(self, model: LanguageModel) -> AuditResult:
        settings = self._settings
        setup = [model.signature, *settings.signature, f"tasks:{','.join(self._splits)}"]
        setup += [f"epochs:{settings.epochs}", f"rate:{settings.learning_rate:g}", f"batch:{self._batch_size}"]
        setup += [f"data:{digest(self._splits)[:8]}", f"training:{str(train_loop.fast_dtype()).removeprefix('torch.')}"]
        work = cache_folder() / "glue" / digest(setup)
        work.parent.mkdir(exist_ok=True)
        figures: dict[str, Measure] = {}
        items: list[Item] = []
        with FileLock(work.with_suffix(".lock")):  # an identical audit waits here, since it uses the same folder
            work.mkdir(exist_ok=True)
            for name in self._splits:
                predictions = np.array([self._predictions(model, name, run, work) for run in range(settings.runs)])
                task_figures, task_items = self._score(name, predictions)
                figures |= task_figures
                items += task_items
            shutil.rmtree(work)
        count = len(self._splits)
        training_rows = sum(len(train) for train, *_ in self._splits.values())
        mean = mean_estimate([self._task_score(name, figures) for name in self._splits])
        return AuditResult(
            test="glue",
            title="GLUE",
            explanation="Higher is better. Intervals are over the validation rows, for the mean of these runs.",
            figures={"mean": Measure("Mean over the tasks", mean)} | figures,
            counts={"tasks": count, "runs": settings.runs, "training rows": training_rows},
            settings=setup,
            items=items,
            notes=[f"The mean is over {count} of GLUE's nine tasks."] if count < len(TASKS) else [],
        )

    def _score(self, name: str, predictions: np.ndarray) -> tuple[dict[str, Measure], list[Item]]:
        """`predictions` has the shape (runs, the rows of all validation splits)."""
        task = TASKS[name]
        figures, items = {}, []
        for split, rows in zip(task.splits, self._splits[name][1:], strict=True):
            runs, predictions = np.hsplit(predictions, [len(rows)])
            metrics = partial(_mean_over_runs, task.metrics, runs, np.array([label for _, label in rows]))
            for metric, estimate in bootstrap(metrics, len(rows), seed_from(self._settings.seed, name, split)).items():
                heading = f"{task.folder}{split.replace('_', ', ')}: {_LABELS.get(metric, metric)}"
                figures[f"{name}{split}_{metric}"] = Measure(heading, estimate)
            for number, ((_, label), values) in enumerate(zip(rows, runs.T.tolist(), strict=True), 1):
                by_run = {f"prediction_{run}": value for run, value in enumerate(values, 1)}
                items.append({"task": name + split, "row": number, "label": label} | by_run)
        return figures, items

    def _task_score(self, name: str, figures: dict[str, Measure]) -> Estimate:
        """The task's part of the mean. The paper uses Pearson's r for STS-B, and only the mismatched set for MNLI."""
        metric = "pearson" if self._settings.paper and name == "stsb" else TASKS[name].metrics[0]
        splits = TASKS[name].splits[-1:] if self._settings.paper else TASKS[name].splits
        return mean_estimate([figures[f"{name}{split}_{metric}"].estimate for split in splits])

    def _predictions(self, model: LanguageModel, name: str, run: int, work: Path) -> np.ndarray:
        """One run's predictions for the validation rows. A stopped audit continues from the files in `work`."""
        if not (saved := work / f"{name}-{run}.txt").exists():
            checkpoint = saved.with_suffix(".safetensors")
            with atomic(saved) as scratch:
                np.savetxt(scratch, self._fine_tune(model, name, run, checkpoint))
            checkpoint.unlink()
        return np.loadtxt(saved, ndmin=1)

    def _fine_tune(self, model: LanguageModel, name: str, run: int, checkpoint: Path) -> torch.Tensor:
        train, *validation = self._splits[name]
        classes = len(TASKS[name].classes)
        seed = self._settings.seed + run
        torch.manual_seed(seed)
        pad = model.tokenizer.pad_token_id
        classifier = model.load("classifier", num_labels=classes or 1, pad_token_id=pad, ignore_mismatched_sizes=True)
        max_length = min(_MAX_TOKENS, model.max_tokens)

        def logits(rows: list[GlueRow]) -> torch.Tensor:
            columns = map(list, zip(*(texts for texts, _ in rows), strict=True))
            inputs = model.encode(*columns, return_tensors="pt", truncation=True, max_length=max_length, padding=True)
            return classifier(**inputs.to(classifier.device)).logits.float()

        def loss(batch: list[int]) -> torch.Tensor:
            outputs = logits([train[index] for index in batch])
            labels = outputs.new_tensor([train[index][1] for index in batch])
            if classes:
                return torch.nn.functional.cross_entropy(outputs, labels.long())
            return (outputs[:, 0] - labels).square().mean()

        # Rows of similar length share a batch, which saves padding. The paper only shuffles them.
        lengths = [1 if self._settings.paper else sum(map(len, texts)) for texts, _ in train]
        size = self._batch_size
        batches = train_loop.batches(range(len(train)), lengths, size, self._settings.epochs, seed)
        progress = partial(self._settings.progress, f"{TASKS[name].folder}, run {run + 1}")
        rate = self._settings.learning_rate
        train_loop.fit(classifier, batches, loss, rate, seed, checkpoint, progress, warm_up=0, weight_decay=0)
        rows = [row for split in validation for row in split]
        with torch.inference_mode():
            outputs = torch.cat([logits(rows[start : start + size]) for start in range(0, len(rows), size)]).cpu()
        if not outputs.isfinite().all():
            raise ModelError(f"{model.name}: fine-tuning on {name} diverged", "lower --learning-rate")
        return outputs.argmax(1) if classes else outputs[:, 0]


def _mean_over_runs(names: tuple[str, ...], runs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> MetricValues:
    return {name: 100 * np.mean([glue_metric(name, run, labels, weights) for run in runs], axis=0) for name in names}


def glue_metric(name: str, predictions: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if name == "accuracy":
        return weights / weights.sum(1, keepdims=True) @ (predictions == labels)
    if name == "f1":
        return weighted_f1(predictions, labels, weights)
    if name == "spearman":
        predictions, labels = rankdata(predictions), rankdata(labels)
    return weighted_pearson(predictions, labels, weights, otherwise=0.0)  # for two classes, this is also Matthews's
