"""Training the rewriter: one LoRA adapter on an instruction model, for all languages."""

import random
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

import torch

from biasfix.core.progress import log
from biasfix.models import hub
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import DECLINES, Rewriter
from biasfix.moderation.packs.pack import SHARED
from biasfix.moderation.packs.prompts import RewritePrompt
from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.rewrite.checks.form import form_problems, is_copy
from biasfix.moderation.train.examples import LABELS, Example, has_usable_rewrite
from biasfix.moderation.train.job import TrainingJob
from biasfix.text.normalization import normalize_for_rewriter
from biasfix.text.sentences import sentences

# With equal loss weights the model learns to copy, so changed tokens count double.
_CHANGED_WEIGHT = 2.0
_REFUSED_WEIGHT = 2.0
_MAX_TOKENS = 16_384  # in memory at once


class _Row(NamedTuple):
    ids: list[int]
    weights: list[float]  # of each token in the loss
    refused: bool  # the answer is to become less likely


def training_pairs(examples: list[Example], base: hub.Base) -> list[Example]:
    """The rewriter works on single sentences, so each changed one that would pass the checks becomes a pair.

    A row that has a verdict is a single sentence already.
    """
    facts = Facts(hub.tokenizer(base))
    pairs_by_row = [[row] if row.verdict else _pairs(row, facts) if has_usable_rewrite(row) else [] for row in examples]
    if count := pairs_by_row.count([]):
        log.info(f"left out {count} rewrites that copy, add a comment, are unrelated or too long, or fail the checks")
    return [pair for pairs in pairs_by_row for pair in pairs]


def _pairs(example: Example, facts: Facts) -> list[Example]:
    texts = (example.text, example.rewrite or "")
    before, after = ([text[start:end] for start, end in sentences(text)] for text in texts)
    return [
        replace(example, text=old, rewrite=new)
        for old, new in (zip(before, after, strict=True) if len(before) == len(after) else [texts])
        if not is_copy(old, new)
        and not form_problems(old, new, example.lang, finished=True)
        and not facts.problems(old, new, example.lang)
    ]


def train_rewriter(job: TrainingJob) -> Rewriter:
    assert job.template is not None
    before, after, stop, _ = job.template
    rows = _rows(job, RewritePrompt(job.base, before, after, LABELS), stop)
    torch.manual_seed(job.options.seed)
    dtype = train_loop.load_precision()
    attention = "eager" if models.device().type == "cpu" else "sdpa"  # each is the faster one there
    model = models.pretrained("AutoModelForCausalLM", job.base, attn_implementation=attention, dtype=dtype)
    body, head = model.base_model, model.get_output_embeddings()
    scaling = getattr(model.config, "logits_scaling", 1)
    config = job.causal_lora(model, frozen_layers=0)
    model = job.add_adapter(model, config)

    def summed_loss(part: list[_Row]) -> torch.Tensor:
        tokens, mask = models.pad([row.ids for row in part], stop)
        weight = models.pad([row.weights[1:] for row in part], 0)[0]
        hidden = body(input_ids=tokens[:, :-1], attention_mask=mask[:, :-1], use_cache=False).last_hidden_state
        scored = weight > 0  # the vocabulary is large, so logits are computed for the answer only
        logits = head(hidden[scored] / scaling).float()
        losses = torch.nn.functional.cross_entropy(logits, tokens[:, 1:][scored], reduction="none")
        by_row = (torch.zeros_like(weight).masked_scatter(scored, losses) * weight).sum(1)
        # Unlikelihood: -log(1 - p) pushes a refused answer down only for as long as it is likely.
        unlikelihood = -torch.log(-torch.expm1(-by_row - 0.05))
        refused = torch.tensor([row.refused for row in part], device=tokens.device)
        return torch.where(refused, _REFUSED_WEIGHT * unlikelihood, by_row).sum()

    def loss(batch: list[int]) -> Iterator[torch.Tensor]:
        size = max(1, _MAX_TOKENS // max(len(rows[row].ids) for row in batch))
        for start in range(0, len(batch), size):
            yield summed_loss([rows[row] for row in batch[start : start + size]]) / len(batch)

    job.fit("adapter", model, range(len(rows)), [len(row.ids) for row in rows], loss)
    start_languages = job.start.languages if isinstance(job.start, Rewriter) else []
    return Rewriter(
        **job.save({SHARED: models.adapter_of(model)}, config),
        languages=sorted({*start_languages, *(example.lang for example in job.examples)}),
        before=before,
        after=after,
        stop=stop,
        temperatures=list(job.options.recipe.temperatures),
    )


def _rows(job: TrainingJob, prompt: RewritePrompt, stop: int) -> list[_Row]:
    # In use, every sentence comes with labels. Their absence must not give a harmless one away.
    rng, usual_labels = random.Random(job.options.seed), [row.labels for row in job.examples if row.labels] or [()]
    rewritten = {row.text for row in job.examples if row.verdict in (None, "accepted")}
    rows: dict[tuple[str, str], _Row] = {}
    for example in job.examples:
        source = normalize_for_rewriter(example.text)
        decline = DECLINES.get(example.verdict or "")
        if decline and example.text in rewritten:
            continue
        text = decline or normalize_for_rewriter(example.rewrite or "")
        question, answer = prompt(source, example.labels or rng.choice(usual_labels)), [*prompt.encode(text), stop]
        refused = not decline and example.verdict not in (None, "accepted")
        weights = [1.0] * len(answer) if decline or refused else _loss_weights([*prompt.encode(source), stop], answer)
        rows[source, text] = _Row(question + answer, [0.0] * len(question) + weights, refused)
    return list(rows.values())


def _loss_weights(source: list[int], answer: list[int]) -> list[float]:
    weights = [1.0] * len(answer)
    for kind, _, _, start, end in SequenceMatcher(None, source, answer, autojunk=False).get_opcodes():
        if kind != "equal":  # a deletion is decided at the token that follows it
            for position in range(start, min(max(end, start + 1), len(answer))):
                weights[position] = _CHANGED_WEIGHT
    return weights
