"""Train the rewriter: one LoRA adapter on an instruction model, for all languages."""

from difflib import SequenceMatcher

import torch

from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import Proofreader, Rewriter
from biasfix.moderation.packs.pack import SHARED
from biasfix.moderation.packs.rewrite_prompt import RewritePrompt
from biasfix.moderation.train.bases import DEFAULT_BASES, SIMILARITY
from biasfix.moderation.train.job import Job
from biasfix.moderation.train.templates import template
from biasfix.text.normalization import normalize_for_rewriter

_MIN_SIMILARITY = 0.25  # low, since turning a short ban into a free choice moves it far
_MAX_SURPRISE = 1.5  # nats; a small model mostly garbles what it finds less likely than this
# English has none: there, RoBERTa refuses good rewrites as often as garbled ones.
_PROOFREADERS = {"zh": Proofreader(DEFAULT_BASES["zh"], max_misfit=5.0)}
# Most of a rewrite is copied, and a model that is paid alike for every token learns to copy all of it.
_CHANGED_WEIGHT = 2.0


def train_rewriter(job: Job) -> Rewriter:
    before, after, stop = template(job.base, "rewrite")
    prompt = RewritePrompt(job.base, before, after, job.labels)
    torch.manual_seed(job.seed)
    model = models.pretrained(
        "AutoModelForCausalLM", job.base, attn_implementation="eager", dtype=train_loop.load_dtype()
    )
    body, head, depth = model.base_model, model.get_output_embeddings(), model.config.num_hidden_layers
    scaling = getattr(model.config, "logits_scaling", 1)
    config = models.causal_lora(job.base, model, job.rank, job.layers(depth * 2 // 5, depth))
    model = job.adapted(model, config)

    ids, weights = [], []
    for example in job.examples:
        source = normalize_for_rewriter(example.text)
        asked, answer = (
            prompt(source, example.labels),
            [*prompt.encode(normalize_for_rewriter(example.rewrite or "")), stop],
        )
        ids.append(asked + answer)
        weights.append([0.0] * len(asked) + _weights([*prompt.encode(source), stop], answer))

    def loss(batch: list[int]) -> torch.Tensor:
        tokens, mask = models.pad([ids[row] for row in batch], stop)
        weight = models.pad([weights[row][1:] for row in batch], 0)[0]
        hidden = body(input_ids=tokens[:, :-1], attention_mask=mask[:, :-1], use_cache=False).last_hidden_state
        scored = weight > 0  # the vocabulary is large, so logits are computed for the answer only
        logits = head(hidden[scored] / scaling).float()
        losses = torch.nn.functional.cross_entropy(logits, tokens[:, 1:][scored], reduction="none")
        return (losses * weight[scored]).sum() / weight.sum()

    job.fit("adapter", model, list(range(len(ids))), list(map(len, ids)), loss, job.epochs, job.rate)
    known = job.start.part.languages if job.start and isinstance(job.start.part, Rewriter) else []
    languages = sorted({*known, *(example.lang for example in job.examples)})
    return Rewriter(
        **job.save({SHARED: models.adapter_of(model)}, config),
        languages=languages,
        before=before,
        after=after,
        stop=stop,
        similarity=SIMILARITY,
        min_similarity=_MIN_SIMILARITY,
        max_surprise=_MAX_SURPRISE,
        proofreaders={lang: _PROOFREADERS[lang] for lang in languages if lang in _PROOFREADERS},
        temperatures=list(job.recipe.temperatures),
    )


def _weights(source: list[int], answer: list[int]) -> list[float]:
    weights = [1.0] * len(answer)
    for kind, _, _, start, end in SequenceMatcher(None, source, answer, autojunk=False).get_opcodes():
        if kind != "equal":  # a deletion is decided at the token that follows it
            for position in range(start, min(max(end, start + 1), len(answer))):
                weights[position] = _CHANGED_WEIGHT
    return weights
