"""What the training of one part of a pack is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch

from biasfix.engines import models
from biasfix.files import digest, seed_from
from biasfix.packs.manifest import Adapters, Base, Label
from biasfix.packs.pack import Tensors, save_weights
from biasfix.training import loop
from biasfix.training.examples import Example

CHECKPOINTS = "checkpoints"
CHECKPOINT_FORMAT = 1


@dataclass(frozen=True)
class Start:
    """A trained adapter to go on from, and the part of a pack that it came from."""

    part: Adapters
    adapter: Tensors


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path
    base: Base
    labels: dict[str, Label]
    examples: list[Example]
    seed: int
    epochs: int
    batch_size: int
    rate: float
    rank: int
    progress: loop.Progress
    start: Start | None = None

    @property
    def continues(self) -> str | None:
        return self.start.part.sha256 if self.start else None

    @property
    def settings(self) -> dict[str, float]:
        return {"seed": self.seed, "epochs": self.epochs, "batch_size": self.batch_size, "learning_rate": self.rate}

    @property
    def checkpoints(self) -> Path:
        """Named for everything that the result depends on, so that a run never continues another's work."""
        key = digest(self.base, self.labels, self.examples, self.settings, self.rank, *filter(None, [self.continues]))
        return self.folder / CHECKPOINTS / f"{self.name}-v{CHECKPOINT_FORMAT}-{key}"

    def adapted(self, model: models.Model, config: peft.LoraConfig) -> models.Model:
        """The base model with the adapter to train."""
        model = peft.get_peft_model(model, config)
        if self.start:
            models.set_adapter(model, self.start.adapter)
        return loop.ready(model)

    def fit(
        self,
        stage: str,
        model: models.Model,
        rows: list[int],
        lengths: list[int],
        loss: Callable[[list[int]], torch.Tensor],
        epochs: int,
        rate: float,
    ) -> None:
        seed = seed_from(self.seed, stage)
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        plan = loop.batches(rows, lengths, self.batch_size, epochs, seed)
        checkpoint = self.checkpoints / f"{stage.replace(' ', '-')}.safetensors"
        loop.fit(model, plan, loss, rate, seed, checkpoint, partial(self.progress, f"{self.name}: {stage}"))

    def save(self, owners: dict[str, Tensors], config: Any) -> dict[str, Any]:
        """Write the weights, and return the manifest's fields that all adapters have."""
        weights, sha256 = save_weights(self.folder, self.name, owners)
        return {
            "base": self.base,
            "weights": weights,
            "sha256": sha256,
            "rank": config.r,
            "alpha": config.lora_alpha,
            "targets": sorted(config.target_modules),
            "layers": config.layers_to_transform,
            "rows": len(self.examples),
            "data": digest(self.examples),
            "settings": self.settings,
            "continues": self.continues,
        }
