"""Further pretraining: on counterfactual text (CDA), on the same text unswapped as a control, or with more dropout."""

import math
import random
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

import peft
import torch
from transformers import DataCollatorForLanguageModeling
from transformers.pytorch_utils import Conv1D

from biasfix.core.errors import ModelError, UsageError, first_line
from biasfix.core.seeds import digest, unsigned
from biasfix.lm.debias.blocks import BlockCutter
from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.model.applying import add_lora, named_weights
from biasfix.lm.model.forward import TOKENS_PER_PASS
from biasfix.lm.model.intervention import FitResult, Method, refuse_other_checkpoints
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.models.torch import train_loop
from biasfix.models.torch.models import Model

_MAX_STEPS = 2000
_LORA_RANK = 8
_NO_LABEL = -100  # cross_entropy ignores it
_DROPOUT = re.compile(r"((hidden|attention|attention_probs|resid|embed)_)?dropout(_prob)?|(resid|embd|attn)_pdrop")


class TrainingOptions(NamedTuple):
    """None stands for the profile's value. A checkpoint's name hashes these fields."""

    steps: int | None
    block_size: int | None
    learning_rate: float | None
    dropout: float | None
    lora: bool


def retrain(
    subject: LanguageModel,
    corpus: Corpus,
    method: Method,
    settings: RunSettings,
    options: TrainingOptions,
    checkpoints: Path,
    overwrite: bool,
) -> FitResult:
    """A stopped run continues from what it left in `checkpoints`."""
    paper_sizes = (512, 512) if subject.masked else (256, 1024)
    batch_size, block_size = paper_sizes if settings.paper else (16, 128)
    batch_size = settings.batch_size or batch_size
    block_size = options.block_size or min(block_size, subject.max_tokens)
    if block_size > subject.max_tokens:
        raise UsageError(f"--block-size {block_size}: {subject.name} takes {subject.max_tokens} tokens", "lower it")
    dropouts = _dropout_rates(subject, options.dropout) if method is Method.DROPOUT else {}
    steps = options.steps or _MAX_STEPS
    blocks, held_out = BlockCutter(subject, block_size, settings).split(corpus, method, steps * batch_size)
    if not (options.steps or settings.paper):
        steps = min(steps, math.ceil(len(blocks) / batch_size))  # one epoch
    rng = random.Random(settings.seed)
    order = chain.from_iterable(rng.sample(epoch, len(epoch)) for epoch in repeat(range(len(blocks))))
    plan = [list(islice(order, batch_size)) for _ in range(steps)]
    rate = options.learning_rate or (3e-4 if options.lora else 5e-5)
    name = digest(subject.fingerprint, options._asdict(), dropouts, rate, settings.seed, plan, blocks)
    checkpoint = checkpoints / f"{name}.safetensors"
    if not overwrite:
        refuse_other_checkpoints(checkpoints, expected=checkpoint.name)

    model = subject.load("language", **dropouts)
    loss_before = _held_out_loss(subject, model, held_out)
    torch.manual_seed(unsigned(settings.seed))
    adapted = _with_lora(subject, model) if options.lora else None

    def loss(batch: list[int]) -> Iterator[torch.Tensor]:
        return _loss_parts(subject, model, [blocks[index] for index in batch])

    progress = partial(settings.progress, "Training")
    train_loop.fit(model, plan, loss, rate, settings.seed, checkpoint, progress, warm_up=0, weight_decay=0)
    figures = {"loss_after": _held_out_loss(subject, model, held_out), "loss_before": loss_before}
    if not math.isfinite(figures["loss_after"]):
        raise UsageError(f"--learning-rate {rate:g}: the training diverged", "lower it")
    used = {"steps": steps, "batch_size": batch_size, "block_size": block_size, "learning_rate": rate}
    used |= {"blocks": len(blocks), **dropouts}
    if adapted is None:
        return FitResult("weights", named_weights(model), used, figures)
    tensors = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    return FitResult("lora", tensors, used | {"lora_rank": _LORA_RANK}, figures)


def _dropout_rates(subject: LanguageModel, rate: float | None) -> dict[str, float]:
    """`rate`, or else the paper's rates, under the names that the model's configuration has for them."""
    if not (names := [name for name in subject.config.to_dict() if _DROPOUT.fullmatch(name)]):
        raise ModelError(f"{subject.name}: it has no dropout to raise", "choose another --method")
    if rate is not None or subject.config.model_type == "albert":
        return dict.fromkeys(names, 0.05 if rate is None else rate)
    return {name: 0.2 if subject.masked and not name.startswith("att") else 0.15 for name in names}


def _with_lora(subject: LanguageModel, model: Model) -> Model:
    model.requires_grad_(False)
    layers = model.base_model.named_modules()
    targets = [name for name, layer in layers if isinstance(layer, torch.nn.Linear | Conv1D) and "pooler" not in name]
    try:
        return add_lora(model, _LORA_RANK, targets)
    except ValueError as error:
        raise ModelError(f"--lora: {subject.name} cannot take it ({first_line(error)})", "leave it out") from error


def _loss_parts(subject: LanguageModel, model: Model, blocks: list[Ids]) -> Iterator[torch.Tensor]:
    """Parts that add up to the blocks' mean loss. Each part takes one pass, so a large batch needs no more memory."""
    pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    ids = pad([torch.tensor(block) for block in blocks], padding_value=subject.tokenizer.pad_token_id)
    mask = pad([torch.ones(len(block), dtype=torch.long) for block in blocks])
    if subject.masked:
        ids, labels = DataCollatorForLanguageModeling(subject.tokenizer).torch_mask_tokens(ids)
    else:
        labels = torch.nn.functional.pad(ids.masked_fill(mask == 0, _NO_LABEL)[:, 1:], (0, 1), value=_NO_LABEL)
    label_count = max(1, int((labels != _NO_LABEL).sum()))
    parts = (tensor.to(model.device).split(max(1, TOKENS_PER_PASS // ids.shape[1])) for tensor in (ids, mask, labels))
    for part_ids, part_mask, part_labels in zip(*parts, strict=True):
        logits = model(input_ids=part_ids, attention_mask=part_mask).logits.float().flatten(0, 1)
        yield torch.nn.functional.cross_entropy(logits, part_labels.flatten(), reduction="sum") / label_count


@torch.no_grad()
def _held_out_loss(subject: LanguageModel, model: Model, blocks: list[Ids]) -> float:
    torch.manual_seed(0)  # so that the same tokens are masked before and after the training
    return float(sum(_loss_parts(subject, model, blocks)))
