"""Training six experts: one shared adapter first, then each expert's own top layers."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import peft
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from biasfix.core.seeds import seed_from
from biasfix.models.hub import Tensors
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import VERDICT
from biasfix.moderation.packs.pack import SHARED
from biasfix.moderation.train.examples import LABELS, Example
from biasfix.moderation.train.job import TrainingJob

EXPERTS = 6
EXPERT_LAYERS = 2  # the top layers, in which the experts differ
MAX_TOKENS = 192
_BALANCED_RATIO = 1.25  # classes whose sizes differ by less than this factor count as balanced


def expert_samples(biased: dict[int, bool], seed: int) -> list[list[int]]:
    """The rows for each expert, from each row's class. The last expert gets every row, and the others a 1:1 sample."""
    smaller, larger = sorted(([row for row in biased if biased[row] is side] for side in (True, False)), key=len)
    size = len(smaller)
    rngs = [random.Random(seed_from(seed, expert)) for expert in range(EXPERTS - 1)]
    if len(larger) < _BALANCED_RATIO * size:  # without a bootstrap, the samples would be almost the same
        return [rng.choices(smaller, k=size) + rng.choices(larger, k=size) for rng in rngs] + [list(biased)]
    return [smaller + rng.sample(larger, size) for rng in rngs] + [list(biased)]


class ExpertTrainer(ABC):
    """A row is an index into `examples`, and a batch is a list of rows. A subclass loads the model."""

    model: models.Model
    config: peft.LoraConfig
    shared_layers: int

    def __init__(self, job: TrainingJob, examples: list[Example], ids: list[list[int]]) -> None:
        self.job = job
        self.examples = examples
        self.ids = ids
        self.lengths = list(map(len, ids))
        # A label answers "if the row is biased, how?", so rows without labels have no weight in the labels' loss.
        targets = [[row.target] + [float(label in row.labels) for label in LABELS] for row in examples]
        weights = [[1.0] + [1 / len(LABELS) if row.labels else 0.0] * len(LABELS) for row in examples]
        self._targets, self._weights = (torch.tensor(table, device=models.device()) for table in (targets, weights))

    @abstractmethod
    def _shared_states(self, batch: list[int]) -> list[torch.Tensor]:
        """Each row's output from the shared layers."""

    @abstractmethod
    def _expert_logits(self, states: list[torch.Tensor]) -> torch.Tensor:
        """The top layers' output, from the result of `_shared_states`."""

    @abstractmethod
    def _is_per_expert(self, name: str) -> bool:
        """Whether each expert has its own copy of the tensor `name`."""

    def _train_top_layers(self, rows: Sequence[int]) -> dict[str, Tensors]:
        """Train each expert from the shared adapter, for one epoch at half the rate. Return the tensors by owner."""
        job = self.job
        states: dict[int, torch.Tensor] = {}
        plan = train_loop.batches(rows, self.lengths, job.hyperparameters.batch_size, epochs=1, seed=job.options.seed)
        for done, batch in enumerate(plan, 1):
            with torch.no_grad(), train_loop.autocast():
                states |= zip(batch, self._shared_states(batch), strict=True)
            job.options.progress(f"{job.name}: caching", done, len(plan))

        def loss(batch: list[int]) -> torch.Tensor:
            return self._loss(self._expert_logits([states[row] for row in batch]), batch)

        shared = models.adapter_of(self.model)
        for name, parameter in self.model.named_parameters():
            parameter.requires_grad &= self._is_per_expert(name)
        tensors = {SHARED: {name: tensor for name, tensor in shared.items() if not self._is_per_expert(name)}}
        hyperparameters = replace(job.hyperparameters, epochs=1, learning_rate=job.hyperparameters.learning_rate / 2)
        for expert, sample in enumerate(self._samples(rows)):
            models.set_adapter(self.model, shared)
            job.fit(f"expert {expert + 1}", self.model, sample, self.lengths, loss, hyperparameters)
            adapter = models.adapter_of(self.model)
            tensors[str(expert)] = {name: tensor for name, tensor in adapter.items() if self._is_per_expert(name)}
        return tensors

    def _samples(self, rows: Sequence[int]) -> list[list[int]]:
        return expert_samples({row: self.examples[row].biased for row in rows}, self.job.options.seed)

    def _loss(self, logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
        targets, weights = self._targets[batch], self._weights[batch]
        return binary_cross_entropy_with_logits(logits.float(), targets, weights, reduction="sum") / len(batch)

    def _save(self, tensors_by_owner: dict[str, Tensors]) -> dict[str, Any]:
        """Write the weights, and return the fields of `Experts`."""
        fields = self.job.save(tensors_by_owner, self.config)
        thresholds = dict.fromkeys([VERDICT, *LABELS], 0.5)
        return fields | {"count": EXPERTS, "shared_layers": self.shared_layers, "thresholds": thresholds}
