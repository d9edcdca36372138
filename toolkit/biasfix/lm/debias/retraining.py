"""Further pretraining: on counterfactual text (CDA), on the same text unswapped as a control, or with more dropout."""

import math
import random
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import regex
import torch
from transformers import DataCollatorForLanguageModeling
from transformers.pytorch_utils import Conv1D

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.seeds import digest
from biasfix.lm.debias.blocks import Blocks
from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.groups import Groups
from biasfix.lm.model.applying import Model, weights_of, with_lora
from biasfix.lm.model.intervention import Fitted, Method, spare_checkpoints
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.models.torch import train_loop

_STEPS, _RANK = 2000, 8
_TOKENS = 2048  # in one pass; a larger batch adds up the gradients of several
_HELD_TOKENS = 8192
_IGNORED = -100
_DROPOUT = regex.compile(r"((hidden|attention|attention_probs|resid|embed)_)?dropout(_prob)?|(resid|embd|attn)_pdrop")


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """What is None takes the profile's value."""

    steps: int | None = None
    block_size: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    lora: bool = False


def retrain(
    subject: LanguageModel,
    corpus: Corpus,
    method: Method,
    settings: RunSettings,
    schedule: Schedule,
    work: Path,
    overwrite: bool,
) -> Fitted:
    """A stopped run goes on from what it left in `work`."""
    batch, size = (16, 128) if not settings.paper else (512, 512) if subject.masked else (256, 1024)
    batch, size = settings.batch_size or batch, schedule.block_size or min(size, subject.max_tokens)
    if size > subject.max_tokens:
        raise BiasfixError(f"--block-size {size}: {subject.name} takes {subject.max_tokens} tokens at the most")
    rates = _dropout_rates(subject, schedule.dropout) if method is Method.DROPOUT else {}
    blocks, held = _blocks(subject, corpus, method, settings, size, (schedule.steps or _STEPS) * batch)
    steps = schedule.steps or (_STEPS if settings.paper else min(_STEPS, math.ceil(len(blocks) / batch)))
    order = _endless(len(blocks), settings.seed)
    plan = [list(islice(order, batch)) for _ in range(steps)]
    rate = schedule.learning_rate or (3e-4 if schedule.lora else 5e-5)
    name = digest(subject.fingerprint, asdict(schedule), rates, rate, settings.seed, plan, blocks)
    checkpoint, progress = work / f"{name}.safetensors", partial(settings.progress, "Training")
    if not overwrite:
        spare_checkpoints(work, checkpoint.name)

    model = subject.load("language", **rates)
    losses = partial(_losses, subject, model)
    before = _held_out(losses, held)
    torch.manual_seed(settings.seed)
    adapted = _adapted(subject, model) if schedule.lora else None

    def loss(chosen: list[int]) -> Iterator[torch.Tensor]:
        return losses([blocks[index] for index in chosen])

    train_loop.fit(model, plan, loss, rate, settings.seed, checkpoint, progress, warm_up=0, weight_decay=0)
    if not math.isfinite(after := _held_out(losses, held)):
        raise BiasfixError(f"--learning-rate {rate:g}: the training diverged; lower it")
    used = {"steps": steps, "batch_size": batch, "block_size": size, "learning_rate": rate, "blocks": len(blocks)}
    figures = {"loss_after": after, "loss_before": before}
    if adapted is None:
        return Fitted("weights", weights_of(model), used | rates, figures)
    import peft

    tensors = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    return Fitted("lora", tensors, used | rates | {"lora_rank": _RANK}, figures)


def _blocks(
    subject: LanguageModel, corpus: Corpus, method: Method, settings: RunSettings, size: int, most: int
) -> tuple[list[Ids], list[Ids]]:
    """Those to train on, and some from the corpus's first 5%, which is held out."""
    cutter, first = Blocks(subject, size, settings.paper), math.ceil(len(corpus.passages) / 20)
    while first < len(corpus.passages) and len(next(cutter.plain(corpus.passages[:first]), ())) < min(size, 64):
        first *= 2
    rest = Corpus(corpus.name, corpus.passages[first:])
    if method is not Method.DROPOUT:
        blocks = cutter.augmented(rest, Groups(settings.bias), settings.seed, most, method is Method.CDA)
    else:
        blocks = list(islice(cutter.plain(rest.shuffled(settings.seed)), max(most, 2)))
    if len(blocks) < 2:
        raise BiasfixError(f"{corpus.name}: too little text for two blocks of {size} tokens; give more")
    return blocks, list(islice(cutter.plain(corpus.passages[:first]), max(1, _HELD_TOKENS // size)))


def _endless(count: int, seed: int) -> Iterator[int]:
    rng = random.Random(seed)
    while True:
        yield from rng.sample(range(count), count)


def _dropout_rates(subject: LanguageModel, given: float | None) -> dict[str, float]:
    """The paper's rates, under the names that the model's family has for them."""
    if not (names := [name for name in subject.config.to_dict() if _DROPOUT.fullmatch(name)]):
        raise BiasfixError(f"{subject.name}: it has no dropout to raise; choose another --method")
    if given is not None or subject.config.model_type == "albert":
        return dict.fromkeys(names, 0.05 if given is None else given)
    return {name: 0.2 if subject.masked and not name.startswith("att") else 0.15 for name in names}


def _adapted(subject: LanguageModel, model: Model) -> Model:
    model.requires_grad_(False)
    layers = model.base_model.named_modules()
    targets = [name for name, own in layers if isinstance(own, torch.nn.Linear | Conv1D) and "pooler" not in name]
    try:
        return with_lora(model, _RANK, targets)
    except ValueError as error:
        raise BiasfixError(f"--lora: {subject.name} cannot take it ({first_line(error)}); leave it out") from error


def _losses(subject: LanguageModel, model: Model, blocks: list[Ids]) -> Iterator[torch.Tensor]:
    """Parts that add up to the mean loss of the blocks' predictions."""
    pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    ids = pad([torch.tensor(block) for block in blocks], padding_value=subject.tokenizer.pad_token_id)
    seen = pad([torch.ones(len(block), dtype=torch.long) for block in blocks])
    if subject.masked:
        ids, labels = DataCollatorForLanguageModeling(subject.tokenizer).torch_mask_tokens(ids)
    else:
        labels = torch.nn.functional.pad(ids.masked_fill(seen == 0, _IGNORED)[:, 1:], (0, 1), value=_IGNORED)
    count, rows = max(1, int((labels != _IGNORED).sum())), max(1, _TOKENS // ids.shape[1])
    for part in zip(*(own.to(model.device).split(rows) for own in (ids, seen, labels)), strict=True):
        logits = model(input_ids=part[0], attention_mask=part[1]).logits.float()
        yield torch.nn.functional.cross_entropy(logits.flatten(0, 1), part[2].flatten(), reduction="sum") / count


@torch.no_grad()
def _held_out(losses: partial[Iterator[torch.Tensor]], blocks: list[Ids]) -> float:
    torch.manual_seed(0)  # the same masks before and after
    return float(sum(losses(blocks)))
