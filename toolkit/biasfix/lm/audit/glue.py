"""GLUE: what a model can still learn, by fine-tuning it on each task with its intervention in place."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from scipy.stats import rankdata

from biasfix.core.errors import BiasfixError
from biasfix.core.files import atomic, cache_folder
from biasfix.core.seeds import digest, seed_from
from biasfix.lm.audit import data
from biasfix.lm.audit.glue_tasks import TASKS, Example, examples_of, files_of, plain
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.models.torch import train_loop
from biasfix.stats.bootstrap import Estimate, MetricValues, bootstrap
from biasfix.stats.metrics import ratio

_LENGTH, _BATCH = 128, 32
_WORDS = {"matthews": "Matthews correlation", "f1": "F1", "pearson": "Pearson's r", "spearman": "Spearman's ρ"}


@dataclass(frozen=True)
class Tuning:
    epochs: int = 3
    runs: int = 3
    rate: float = 2e-5


class Glue:
    def __init__(self, given: Path | None, settings: RunSettings, tasks: list[str], tuning: Tuning) -> None:
        root, self._settings, self._tuning = data.located("glue", given), settings, tuning
        if unknown := [name for name in tasks if plain(name) not in TASKS]:
            raise BiasfixError(f"--task {unknown[0]}: unknown; choose from {', '.join(TASKS)}")
        root = root if root.is_dir() else root.parent
        files = {name: files_of(name, root) for name in map(plain, tasks or TASKS)}
        if not any(files.values()) or (tasks and not all(files.values())):
            raise data.lacking(
                "glue", root / next(TASKS[name].folder for name in files if not files[name]) if tasks else root
            )
        self.paths = [path for own in files.values() for split in own or [] for path in split]
        self._data = {
            name: [[row for path in split for row in examples_of(name, path)] for split in own]
            for name, own in files.items()
            if own
        }
        for own in self._data.values():
            own[0] = settings.sample(own[0])

    def __call__(self, subject: LanguageModel) -> AuditResult:
        settings, tuning = self._settings, self._tuning
        figures, headlines, items = dict[str, Measure](), list[Estimate](), list[Item]()
        said = [subject.signature, *settings.signature, f"tasks:{','.join(self._data)}", f"epochs:{tuning.epochs}"]
        said += [f"rate:{tuning.rate:g}", f"batch:{settings.batch_size or _BATCH}", f"data:{digest(self._data)[:8]}"]
        said.append(f"training:{str(train_loop.fast_dtype()).removeprefix('torch.')}")
        work = cache_folder() / "glue" / digest(said)
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work.with_suffix(".lock")):
            work.mkdir(exist_ok=True)
            runs = {
                name: np.array([self._run(subject, name, run, work) for run in range(tuning.runs)])
                for name in self._data
            }
            shutil.rmtree(work)
        for name, (_, *splits) in self._data.items():
            task, own = TASKS[name], dict[str, Estimate]()
            ends = np.cumsum([len(rows) for rows in splits])[:-1]
            for split, rows, made in zip(task.splits, splits, np.split(runs[name], ends, axis=1), strict=True):
                scored = partial(_figures, task.metrics, made, np.array([label for _, label in rows]))
                for metric, estimate in bootstrap(scored, len(rows), seed_from(settings.seed, name, split)).items():
                    own[f"{split}_{metric}"] = estimate
                    label = f"{task.folder}{split.replace('_', ', ')}: {_WORDS.get(metric, metric)}"
                    figures[f"{name}{split}_{metric}"] = Measure(label, estimate)
                items += [
                    {"task": name + split, "row": number, "label": label}
                    | {f"prediction_{run + 1}": value for run, value in enumerate(values)}
                    for number, ((_, label), values) in enumerate(zip(rows, made.T.tolist(), strict=True), 1)
                ]
            # The paper has Pearson's r for STS-B, and the mismatched set for MNLI.
            metric = "pearson" if settings.paper and name == "stsb" else task.metrics[0]
            headlines.append(_mean([own[f"{split}_{metric}"] for split in task.splits[-1 if settings.paper else 0 :]]))
        trained = sum(len(own[0]) for own in self._data.values())
        return AuditResult(
            test="glue",
            title="GLUE",
            explanation="Higher is better. Intervals are over the validation rows, for the mean of these runs.",
            figures={"mean": Measure("Mean over the tasks", _mean(headlines))} | figures,
            counts={"tasks": len(headlines), "runs": tuning.runs, "training rows": trained},
            settings=said,
            items=items,
            notes=[f"The mean is over {len(headlines)} of GLUE's nine tasks."] * (len(headlines) < len(TASKS)),
        )

    def _run(self, subject: LanguageModel, name: str, run: int, work: Path) -> np.ndarray:
        """The predictions for the validation rows. A stopped audit goes on from what it left in `work`."""
        if (done := work / f"{name}-{run}.txt").exists():
            return np.loadtxt(done, ndmin=1)
        (train, *splits), classes, seed = self._data[name], len(TASKS[name].classes), self._settings.seed + run
        torch.manual_seed(seed)
        padding, size = subject.tokenizer.pad_token_id, self._settings.batch_size or _BATCH
        model = subject.load("classifier", num_labels=classes or 1, pad_token_id=padding, ignore_mismatched_sizes=True)

        def logits(rows: list[Example]) -> torch.Tensor:
            texts = map(list, zip(*(texts for texts, _ in rows), strict=True))
            options: dict[str, Any] = {
                "truncation": True,
                "max_length": min(_LENGTH, subject.max_tokens),
                "padding": True,
            }
            return model(**subject.encode(*texts, return_tensors="pt", **options).to(model.device)).logits.float()

        def loss(chosen: list[int]) -> torch.Tensor:
            made = logits(rows := [train[index] for index in chosen])
            gold = made.new_tensor([label for _, label in rows])
            return (
                torch.nn.functional.cross_entropy(made, gold.long()) if classes else (made[:, 0] - gold).square().mean()
            )

        # Rows of like length share a batch, which saves padding. The paper shuffles plainly.
        lengths = [1 if self._settings.paper else sum(map(len, texts)) for texts, _ in train]
        plan = train_loop.batches(range(len(train)), lengths, size, self._tuning.epochs, seed)
        checkpoint = done.with_suffix(".safetensors")
        progress = partial(self._settings.progress, f"{TASKS[name].folder}, run {run + 1}")
        train_loop.fit(model, plan, loss, self._tuning.rate, seed, checkpoint, progress, warm_up=0, weight_decay=0)
        rows = [row for split in splits for row in split]
        with torch.inference_mode():
            made = torch.cat([logits(rows[start : start + size]) for start in range(0, len(rows), size)]).cpu()
        if not made.isfinite().all():
            raise BiasfixError(f"{subject.name}: fine-tuning on {name} diverged; lower --learning-rate")
        with atomic(done) as scratch:
            np.savetxt(scratch, made.argmax(1) if classes else made[:, 0])
        checkpoint.unlink()
        return np.loadtxt(done, ndmin=1)


def _mean(estimates: list[Estimate]) -> Estimate:
    return Estimate(float(np.mean([own.value for own in estimates])), np.mean([own.draws for own in estimates], axis=0))


def _figures(metrics: tuple[str, ...], runs: np.ndarray, gold: np.ndarray, weights: np.ndarray) -> MetricValues:
    return {name: 100 * np.mean([_metric(name, made, gold, weights) for made in runs], axis=0) for name in metrics}


def _metric(name: str, made: np.ndarray, gold: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weights = weights / weights.sum(1, keepdims=True)
    if name == "accuracy":
        return weights @ (made == gold)
    if name == "f1":
        return ratio(2 * weights @ (made * gold), weights @ (made + gold), 0.0)
    if name == "spearman":
        made, gold = rankdata(made), rankdata(gold)
    # On two classes, Matthews's correlation is Pearson's.
    x, y = (own - (weights @ own)[:, None] for own in (made - made[0], gold - gold[0]))
    return ratio((weights * x * y).sum(1), np.sqrt((weights * x * x).sum(1) * (weights * y * y).sum(1)), 0.0)
