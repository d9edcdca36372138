"""What the training of one part of a pack is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch
from msgspec.structs import replace

from biasfix.core.progress import Progress
from biasfix.core.seeds import digest, seed_from
from biasfix.models.hub import Base, Tensors
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import Adapters, Experts, Label
from biasfix.moderation.packs.pack import Pack, save_weights
from biasfix.moderation.train.examples import Example
from biasfix.moderation.train.recipes import Recipe

CHECKPOINTS = "checkpoints"
CHECKPOINT_FORMAT = 1


@dataclass(frozen=True)
class Start:
    """The part of a pack to go on from."""

    pack: Pack
    part: Adapters

    def adapter(self, expert: int = -1) -> Tensors:
        """By default the last expert's, since it saw every row."""
        if isinstance(self.part, Experts):
            return self.pack.adapter(replace(self.part, calibration=None), expert % self.part.count)
        return self.pack.adapter(self.part)


@dataclass(frozen=True)
class Job:
    name: str
    parts: list[str]  # those of the manifest that it fills
    recipe: Recipe
    folder: Path
    base: Base
    labels: dict[str, Label]
    examples: list[Example]
    seed: int
    epochs: int
    batch_size: int
    rate: float
    rank: int
    progress: Progress
    start: Start | None = None

    @property
    def continues(self) -> str | None:
        return self.start.part.sha256 if self.start else None

    @property
    def settings(self) -> dict[str, float]:
        usual = {"seed": self.seed, "epochs": self.epochs, "batch_size": self.batch_size, "learning_rate": self.rate}
        return usual | ({"independent": 1} if self.recipe.independent else {})

    @property
    def checkpoints(self) -> Path:
        """Named for everything that the result depends on, so that a run never continues another's work."""
        key = digest(self.base, self.labels, self.examples, self.settings, self.rank, *filter(None, [self.continues]))
        return self.folder / CHECKPOINTS / f"{self.name}-v{CHECKPOINT_FORMAT}-{key}"

    def layers(self, frozen: int, depth: int) -> list[int]:
        """Those of a causal model that get an adapter. None that the start has is dropped."""
        own = range(0 if self.recipe.independent else frozen, depth)
        return sorted({*own, *(self.start.part.layers if self.start else ())})

    def adapted(self, model: models.Model, config: peft.LoraConfig) -> models.Model:
        """The base model with the adapter to train."""
        model = peft.get_peft_model(model, config)
        if self.start:
            models.set_adapter(model, self.start.adapter())
        return train_loop.prepare(model)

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
        plan = train_loop.batches(rows, lengths, self.batch_size, epochs, seed)
        checkpoint = self.checkpoints / f"{stage.replace(' ', '-')}.safetensors"
        train_loop.fit(model, plan, loss, rate, seed, checkpoint, partial(self.progress, f"{self.name}: {stage}"))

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
