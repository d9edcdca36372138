"""The training of one part of a pack: its inputs, its checkpoints, and its entry in the manifest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch
from msgspec.structs import replace
from transformers.pytorch_utils import Conv1D

from biasfix.core.locks import CHECKPOINTS
from biasfix.core.seeds import digest, seed_from
from biasfix.models.hub import Base, Tensors
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import Adapters, Experts, lora_settings
from biasfix.moderation.packs.pack import save_weights
from biasfix.moderation.train.examples import LABELS, Example
from biasfix.moderation.train.recipes import Hyperparameters, TrainOptions
from biasfix.moderation.train.templates import ChatTemplate

_CHECKPOINT_FORMAT = 1


@dataclass(frozen=True)
class TrainingJob:
    name: str
    parts: list[str]  # the parts of the manifest that it fills
    base: Base
    examples: list[Example]
    hyperparameters: Hyperparameters
    options: TrainOptions
    template: ChatTemplate | None = None  # an encoder has none
    start: Adapters | None = None  # the part of the start pack that it continues

    @property
    def provenance(self) -> dict[str, Any]:
        """The manifest's fields that say how a part was made. A part whose fields match is already trained."""
        settings = {name: getattr(self.hyperparameters, name) for name in ("epochs", "batch_size", "learning_rate")}
        return {
            "base": self.base,
            "data": digest(self.examples),
            "settings": {"seed": self.options.seed, **settings}
            | ({"independent": 1} if self.options.recipe.independent else {}),
            "continues": self.start.sha256 if self.start else None,
        }

    @property
    def checkpoints(self) -> Path:
        """The name hashes everything that the result depends on, so that a run never resumes another run's work."""
        inputs = [self.base, LABELS, self.examples, self.provenance["settings"], self.hyperparameters.rank]
        key = digest(*inputs, self.start.sha256) if self.start else digest(*inputs)
        return self.options.folder / CHECKPOINTS / f"{self.name}-v{_CHECKPOINT_FORMAT}-{key}"

    def causal_lora(self, model: models.Model, frozen_layers: int) -> peft.LoraConfig:
        """An adapter on every matrix of the layers above the frozen ones, and of those that the start's has."""
        layers = set(range(0 if self.options.recipe.independent else frozen_layers, model.config.num_hidden_layers))
        layers.update(self.start.layers if self.start else [])
        modules = model.base_model.named_modules()
        targets = {name.rpartition(".")[2] for name, module in modules if isinstance(module, torch.nn.Linear | Conv1D)}
        rank = self.hyperparameters.rank
        return peft.LoraConfig(**lora_settings(self.base, "CAUSAL_LM", rank, 2 * rank, sorted(targets), sorted(layers)))

    def add_adapter(self, model: models.Model, config: peft.LoraConfig) -> models.Model:
        model = peft.get_peft_model(model, config)
        self.load_start(model)
        return train_loop.prepare(model)

    def load_start(self, model: models.Model, expert: int = -1) -> None:
        """Load the start's adapter, if there is one. The default is the last expert's, since it saw every row."""
        if (pack := self.options.start) and isinstance(self.start, Experts):
            models.set_adapter(model, pack.adapter(replace(self.start, calibration=None), expert % self.start.count))
        elif pack and self.start:
            models.set_adapter(model, pack.adapter(self.start))

    def fit(
        self,
        stage: str,
        model: models.Model,
        rows: Sequence[int],
        lengths: list[int],
        loss: Callable[[list[int]], torch.Tensor | Iterable[torch.Tensor]],
        hyperparameters: Hyperparameters | None = None,
    ) -> None:
        """Run one resumable stage of training, by default with the job's hyperparameters."""
        hyperparameters = hyperparameters or self.hyperparameters
        seed = seed_from(self.options.seed, stage)
        plan = train_loop.batches(rows, lengths, hyperparameters.batch_size, hyperparameters.epochs, seed)
        checkpoint = self.checkpoints / f"{stage.replace(' ', '-')}.safetensors"
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        progress = partial(self.options.progress, f"{self.name}: {stage}")
        train_loop.fit(model, plan, loss, hyperparameters.learning_rate, seed, checkpoint, progress)

    def save(self, tensors_by_owner: dict[str, Tensors], config: peft.LoraConfig) -> dict[str, Any]:
        """Write the weights, and return the manifest's fields that every kind of part has."""
        weights, sha256 = save_weights(self.options.folder, self.name, tensors_by_owner)
        return self.provenance | {
            "weights": weights,
            "sha256": sha256,
            "rank": config.r,
            "alpha": config.lora_alpha,
            "targets": sorted(config.target_modules),
            "layers": config.layers_to_transform,
            "rows": len(self.examples),
        }
