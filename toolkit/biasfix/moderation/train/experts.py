"""Train one language's experts: a shared adapter first, then each expert's own top layers."""

import random
from collections.abc import Callable

import peft
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from biasfix.core.seeds import seed_from
from biasfix.models import hub
from biasfix.models.hub import Tensors
from biasfix.models.lora import lora_settings
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import VERDICT, Experts
from biasfix.moderation.packs.pack import SHARED, is_output_layer
from biasfix.moderation.train.job import Job
from biasfix.text.normalization import normalize

EXPERTS = 6
OWN_LAYERS = 2
FROZEN = 1 / 3  # of the layers, which spares their backward pass
_LONGEST = 192  # tokens
_BALANCED = 1.25  # classes whose sizes differ by less than this factor count as balanced
_TARGETS = ["query", "key", "value", "dense"]


def samples(biased: list[bool], seed: int) -> list[list[int]]:
    """The rows that each expert sees. The last sees everything; the others see the classes at about 1:1."""
    everything = list(range(len(biased)))
    few, many = sorted(([row for row in everything if biased[row] is side] for side in (True, False)), key=len)
    rngs = [random.Random(seed_from(seed, expert)) for expert in range(EXPERTS - 1)]
    if len(many) < _BALANCED * len(few):
        return [rng.choices(few, k=len(few)) + rng.choices(many, k=len(few)) for rng in rngs] + [everything]
    return [few + rng.sample(many, len(few)) for rng in rngs] + [everything]


def classifier(job: Job, frozen: float = FROZEN) -> tuple[models.Model, peft.LoraConfig]:
    """The encoder with its adapter, which leaves the lowest share of the layers alone."""
    torch.manual_seed(job.seed)
    model = models.pretrained(
        "AutoModelForSequenceClassification",
        job.base,
        num_labels=1 + len(job.labels),
        attn_implementation="eager",  # twice as fast backwards on a CPU
        attention_probs_dropout_prob=0.0,
    )
    depth = model.config.num_hidden_layers
    layers = list(range(int(depth * frozen), depth))
    config = peft.LoraConfig(**lora_settings(job.base, "SEQ_CLS", job.rank, 2 * job.rank, _TARGETS, layers))
    # Only the first token reaches the classifier, so the last layer works on no other once it has attended to them.
    last = model.base_model.encoder.layer[-1].attention.output
    last.register_forward_pre_hook(lambda _, states: tuple(state[:, :1] for state in states))
    return job.adapted(model, config), config


class Targets:
    """What a job's rows teach. Categories answer "if it is biased, how?", so only labelled rows teach them."""

    def __init__(self, job: Job) -> None:
        targets = [[row.target] + [float(label in row.labels) for label in job.labels] for row in job.examples]
        weights = [[1.0] + [bool(row.labels) / len(job.labels)] * len(job.labels) for row in job.examples]
        self._targets, self._weights = (torch.tensor(table, device=models.device()) for table in (targets, weights))

    def loss(self, logits: torch.Tensor, batch: list[int]) -> torch.Tensor:
        targets, weights = self._targets[batch], self._weights[batch]
        return binary_cross_entropy_with_logits(logits.float(), targets, weights, reduction="sum") / len(batch)


class TokenizedRows:
    """A job's rows as tensors."""

    def __init__(self, job: Job) -> None:
        tokenizer = hub.tokenizer(job.base)
        tokenizer.enable_truncation(_LONGEST)
        self._job = job
        self.ids = [tokenizer.encode(normalize(example.text)).ids for example in job.examples]
        self.lengths = list(map(len, self.ids))
        self.rows = list(range(len(self.ids)))
        self.loss = Targets(job).loss

    def padded(self, model: models.Model, batch: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return models.pad([self.ids[row] for row in batch], model.config.pad_token_id)

    def teach(self, model: models.Model) -> None:
        """Train the whole adapter on every row."""

        def whole(batch: list[int]) -> torch.Tensor:
            return self.loss(model(*self.padded(model, batch)).logits, batch)

        self._job.fit("shared layers", model, self.rows, self.lengths, whole, self._job.epochs, self._job.rate)


def train_expert_layers(
    job: Job,
    model: models.Model,
    own: Callable[[str], bool],
    seen: list[list[int]],
    lengths: list[int],
    loss: Callable[[list[int]], torch.Tensor],
) -> dict[str, Tensors]:
    """From the shared adapter, train the tensors that are each expert's `own` on the rows that it has in `seen`."""
    start = models.adapter_of(model)
    for name, parameter in model.named_parameters():
        parameter.requires_grad &= own(name)
    owners = {SHARED: {name: tensor for name, tensor in start.items() if not own(name)}}
    for expert, sample in enumerate(seen):
        models.set_adapter(model, start)
        job.fit(f"expert {expert + 1}", model, sample, lengths, loss, 1, job.rate / 2)
        owners[str(expert)] = {name: tensor for name, tensor in models.adapter_of(model).items() if own(name)}
    return owners


def train_experts(job: Job) -> Experts:
    (model, config), lesson = classifier(job), TokenizedRows(job)
    depth, lengths = model.config.num_hidden_layers, lesson.lengths
    shared_layers = max(1, depth - OWN_LAYERS)
    lesson.teach(model)

    hidden: dict[int, torch.Tensor] = {}
    plan = train_loop.batches(lesson.rows, lengths, job.batch_size, 1, job.seed)
    for done, batch in enumerate(plan, 1):
        with torch.no_grad(), train_loop.autocast():
            states = models.shared_states(model, shared_layers, *lesson.padded(model, batch))
        hidden |= {row: state[: lengths[row]].half().cpu() for row, state in zip(batch, states, strict=True)}
        job.progress(f"{job.name}: caching", done, len(plan))

    def top(batch: list[int]) -> torch.Tensor:
        states, mask = models.pad([hidden[row] for row in batch], 0)
        return lesson.loss(models.expert_logits(model, shared_layers, states.float(), mask), batch)

    def own(name: str) -> bool:
        in_top = any(f".layer.{layer}." in name for layer in range(shared_layers, depth))
        return in_top or is_output_layer(name)

    owners = train_expert_layers(
        job, model, own, samples([example.biased for example in job.examples], job.seed), lengths, top
    )
    thresholds = dict.fromkeys([VERDICT, *job.labels], 0.5)
    return Experts(**job.save(owners, config), count=EXPERTS, shared_layers=shared_layers, thresholds=thresholds)
