"""Training one language's critic: an adapter on an encoder, which reads a sentence and a draft together."""

import random

import peft
import regex
import torch

from biasfix.models.hub import Tensors
from biasfix.models.torch import models
from biasfix.moderation.packs.manifest import JUDGEMENTS, Critic, Experts, lora_settings
from biasfix.moderation.packs.pack import HEADS, SHARED
from biasfix.moderation.packs.prompts import POOLS, CriticPrompt
from biasfix.moderation.train.encoder import FAST_ENCODER, LORA_TARGETS
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.spoiling import spoiled

_SMOOTHING = 0.03  # judges disagree on about one draft in twenty


def train_critic(job: TrainingJob) -> Critic:
    """A reference rewrite counts as accepted, and a spoiled copy of it shows a fault that drafts seldom have."""
    rng = random.Random(job.options.seed)
    judged = [(row.text, row.rewrite or "", row.verdict or "accepted") for row in job.examples]
    good = [row for row in job.examples if not row.verdict]
    judged += [(row.text, *copy) for row in good if (copy := spoiled(row, rng.choice(good).rewrite or "", rng))]
    prompt = CriticPrompt(job.base)
    rows = [(pair, JUDGEMENTS.index(verdict)) for old, new, verdict in judged if (pair := prompt(old, new))]

    torch.manual_seed(job.options.seed)
    model = models.pretrained("AutoModel", job.base, add_pooling_layer=False, **FAST_ENCODER)
    rank, layers = job.hyperparameters.rank, list(range(model.config.num_hidden_layers))
    config = peft.LoraConfig(**lora_settings(job.base, "FEATURE_EXTRACTION", rank, 2 * rank, LORA_TARGETS, layers))
    model = job.add_adapter(model, config)
    head = torch.nn.Linear(POOLS * model.config.hidden_size, len(JUDGEMENTS), device=models.device())
    if job.options.start and job.start:
        stored = job.options.start.tensors(job.start, HEADS)
        head.load_state_dict({name: torch.from_numpy(tensor) for name, tensor in stored.items()})
    else:
        models.set_adapter(model, models.adapter_of(model) | _experts_adapter(job))

    def loss(batch: list[int]) -> torch.Tensor:
        pairs, verdicts = zip(*(rows[row] for row in batch), strict=True)
        ids, mask = models.pad([pair.ids for pair in pairs], model.config.pad_token_id)
        pools = models.pad([pair.pools.T for pair in pairs], 0)[0].mT
        logits = head((pools @ model(input_ids=ids, attention_mask=mask).last_hidden_state).flatten(1)).float()
        goals = torch.tensor(verdicts, device=ids.device)
        return torch.nn.functional.cross_entropy(logits, goals, label_smoothing=_SMOOTHING)

    job.fit("adapter", torch.nn.ModuleList([model, head]), range(len(rows)), [len(pair.ids) for pair, _ in rows], loss)
    heads = {name: tensor.cpu().numpy() for name, tensor in head.state_dict().items()}
    fields = job.save({SHARED: models.adapter_of(model), HEADS: heads}, config)
    return Critic(**fields, confidence=job.start.confidence) if isinstance(job.start, Critic) else Critic(**fields)


def _experts_adapter(job: TrainingJob) -> Tensors:
    """Two of the faults are a matter of bias, which the experts of the start pack already know."""
    pack = job.options.start
    experts = pack and pack.manifest.experts.get(job.examples[0].lang)
    if pack and isinstance(experts, Experts) and (experts.base, experts.rank) == (job.base, job.hyperparameters.rank):
        known = pack.adapter(experts, experts.count - 1).items()
        return {regex.sub(r"\w+\.(?=encoder\.)", "", name): tensor for name, tensor in known if ".encoder." in name}
    return {}
