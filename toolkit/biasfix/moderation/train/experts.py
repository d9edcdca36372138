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
from biasfix.models import hub
from biasfix.models.hub import Tensors
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import VERDICT, Experts, lora_settings
from biasfix.moderation.packs.pack import SHARED, is_output_layer
from biasfix.moderation.train.examples import LABELS
from biasfix.moderation.train.job import TrainingJob
from biasfix.text.disguises import experts_text

EXPERTS = 6
EXPERT_LAYERS = 2  # the top layers, in which the experts differ
FROZEN_SHARE = 1 / 3  # the lowest layers get no adapter, which saves their backward pass
MAX_TOKENS = 192
_BALANCED_RATIO = 1.25  # classes whose sizes differ by less than this factor count as balanced
_LORA_TARGETS = ["query", "key", "value", "dense"]


def expert_samples(biased: dict[int, bool], seed: int) -> list[list[int]]:
    """The rows for each expert, from each row's class. The last expert gets every row, and the others a 1:1 sample."""
    smaller, larger = sorted(([row for row in biased if biased[row] is side] for side in (True, False)), key=len)
    size = len(smaller)
    rngs = [random.Random(seed_from(seed, expert)) for expert in range(EXPERTS - 1)]
    if len(larger) < _BALANCED_RATIO * size:  # without a bootstrap, the samples would be almost the same
        return [rng.choices(smaller, k=size) + rng.choices(larger, k=size) for rng in rngs] + [list(biased)]
    return [smaller + rng.sample(larger, size) for rng in rngs] + [list(biased)]


class ExpertTrainer(ABC):
    """A row is an index into the job's examples, and a batch is a list of rows. A subclass loads the model."""

    model: models.Model
    config: peft.LoraConfig
    shared_layers: int

    def __init__(self, job: TrainingJob, ids: list[list[int]]) -> None:
        self.job = job
        self.ids = ids
        self.lengths = list(map(len, ids))
        # A label answers "if the row is biased, how?", so rows without labels have no weight in the labels' loss.
        targets = [[row.target] + [float(label in row.labels) for label in LABELS] for row in job.examples]
        weights = [[1.0] + [1 / len(LABELS) if row.labels else 0.0] * len(LABELS) for row in job.examples]
        self._targets, self._weights = (torch.tensor(table, device=models.device()) for table in (targets, weights))

    @abstractmethod
    def _logits(self, batch: list[int]) -> torch.Tensor:
        """The whole model's output, of shape (rows, 1 + labels)."""

    @abstractmethod
    def _shared_states(self, batch: list[int]) -> list[torch.Tensor]:
        """Each row's output from the shared layers."""

    @abstractmethod
    def _expert_logits(self, states: list[torch.Tensor]) -> torch.Tensor:
        """The top layers' output, from the result of `_shared_states`."""

    @abstractmethod
    def _is_per_expert(self, name: str) -> bool:
        """Whether each expert has its own copy of the tensor `name`."""

    def _train_adapter(self, rows: Sequence[int], stage: str = "shared layers") -> None:
        self.job.fit(stage, self.model, rows, self.lengths, lambda batch: self._loss(self._logits(batch), batch))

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
        return expert_samples({row: self.job.examples[row].biased for row in rows}, self.job.options.seed)

    def _loss(self, logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
        targets, weights = self._targets[batch], self._weights[batch]
        return binary_cross_entropy_with_logits(logits.float(), targets, weights, reduction="sum") / len(batch)

    def _save(self, tensors_by_owner: dict[str, Tensors]) -> dict[str, Any]:
        """Write the weights, and return the fields of `Experts`."""
        fields = self.job.save(tensors_by_owner, self.config)
        thresholds = dict.fromkeys([VERDICT, *LABELS], 0.5)
        return fields | {"count": EXPERTS, "shared_layers": self.shared_layers, "thresholds": thresholds}


class EncoderTrainer(ExpertTrainer):
    """Trains one language's experts on an encoder."""

    def __init__(self, job: TrainingJob) -> None:
        tokenizer = hub.tokenizer(job.base)
        tokenizer.enable_truncation(MAX_TOKENS)
        super().__init__(job, [tokenizer.encode(experts_text(example.text)).ids for example in job.examples])
        torch.manual_seed(job.options.seed)
        model = models.pretrained(
            "AutoModelForSequenceClassification",
            job.base,
            num_labels=1 + len(LABELS),
            attn_implementation="eager",  # its backward pass is twice as fast on a CPU
            attention_probs_dropout_prob=0.0,
        )
        depth = model.config.num_hidden_layers
        self.shared_layers = max(1, depth - EXPERT_LAYERS)
        rank = job.hyperparameters.rank
        layers = list(range(int(depth * FROZEN_SHARE), depth))
        self.config = peft.LoraConfig(**lora_settings(job.base, "SEQ_CLS", rank, 2 * rank, _LORA_TARGETS, layers))
        # The classifier reads only the first token, so the last layer drops the others after its attention.
        last_attention = model.base_model.encoder.layer[-1].attention.output
        last_attention.register_forward_pre_hook(lambda _, states: tuple(state[:, :1] for state in states))
        self.model = job.add_adapter(model, self.config)

    def train(self) -> Experts:
        rows = range(len(self.ids))
        self._train_adapter(rows)
        return Experts(**self._save(self._train_top_layers(rows)))

    def _logits(self, batch: list[int]) -> torch.Tensor:
        return self.model(*self._padded(batch)).logits

    def _shared_states(self, batch: list[int]) -> list[torch.Tensor]:
        states = models.shared_states(self.model, self.shared_layers, *self._padded(batch))
        return [state[: self.lengths[row]].half().cpu() for row, state in zip(batch, states, strict=True)]

    def _expert_logits(self, states: list[torch.Tensor]) -> torch.Tensor:
        padded, mask = models.pad(states, 0)
        return models.expert_logits(self.model, self.shared_layers, padded.float(), mask)

    def _is_per_expert(self, name: str) -> bool:
        top_layers = range(self.shared_layers, self.model.config.num_hidden_layers)
        return is_output_layer(name) or any(f".layer.{layer}." in name for layer in top_layers)

    def _padded(self, batch: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return models.pad([self.ids[row] for row in batch], self.model.config.pad_token_id)
