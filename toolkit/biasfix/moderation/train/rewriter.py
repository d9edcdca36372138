"""Training the rewriter: one LoRA adapter on an instruction model, for all languages."""

from dataclasses import replace
from difflib import SequenceMatcher

import torch

from biasfix.core.progress import log
from biasfix.models import hub
from biasfix.models.torch import models, train_loop
from biasfix.moderation.packs.manifest import Proofreader, Rewriter
from biasfix.moderation.packs.pack import SHARED
from biasfix.moderation.packs.prompts import RewritePrompt
from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.rewrite.checks.form import form_problems, is_copy
from biasfix.moderation.train.examples import LABELS, Example, has_usable_rewrite
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.recipes import DEFAULT_ENCODERS
from biasfix.text.normalization import normalize_for_rewriter
from biasfix.text.sentences import sentences

_SIMILARITY_MODEL = hub.pinned("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
_MIN_SIMILARITY = 0.25  # low, since turning a short ban into a free choice changes its embedding a lot
_MAX_EXCESS_NLL = 1.5  # nats; a small model's less likely output is mostly garbled
# English has no proofreader, since RoBERTa refuses good rewrites as often as garbled ones.
_PROOFREADERS = {"zh": Proofreader(DEFAULT_ENCODERS["zh"], max_misfit=5.0)}
# With equal loss weights the model learns to copy, so changed tokens count double.
_CHANGED_WEIGHT = 2.0


def training_pairs(examples: list[Example], base: hub.Base) -> list[Example]:
    """The rewriter works on single sentences, so each changed one that would pass the checks becomes a pair."""
    facts = Facts(hub.tokenizer(base))
    pairs_by_row = [_pairs(example, facts) if has_usable_rewrite(example) else [] for example in examples]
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
    prompt = RewritePrompt(job.base, before, after, LABELS)
    torch.manual_seed(job.options.seed)
    dtype = train_loop.load_precision()
    model = models.pretrained("AutoModelForCausalLM", job.base, attn_implementation="eager", dtype=dtype)
    body, head = model.base_model, model.get_output_embeddings()
    scaling = getattr(model.config, "logits_scaling", 1)
    config = job.causal_lora(model, frozen_layers=model.config.num_hidden_layers * 2 // 5)
    model = job.add_adapter(model, config)

    ids, weights = [], []
    for example in job.examples:
        source = normalize_for_rewriter(example.text)
        question = prompt(source, example.labels)
        answer = [*prompt.encode(normalize_for_rewriter(example.rewrite or "")), stop]
        ids.append(question + answer)
        weights.append([0.0] * len(question) + _loss_weights([*prompt.encode(source), stop], answer))

    def loss(batch: list[int]) -> torch.Tensor:
        tokens, mask = models.pad([ids[row] for row in batch], stop)
        weight = models.pad([weights[row][1:] for row in batch], 0)[0]
        hidden = body(input_ids=tokens[:, :-1], attention_mask=mask[:, :-1], use_cache=False).last_hidden_state
        scored = weight > 0  # the vocabulary is large, so logits are computed for the answer only
        logits = head(hidden[scored] / scaling).float()
        losses = torch.nn.functional.cross_entropy(logits, tokens[:, 1:][scored], reduction="none")
        return (losses * weight[scored]).sum() / weight.sum()

    job.fit("adapter", model, range(len(ids)), list(map(len, ids)), loss)
    start_languages = job.start.languages if isinstance(job.start, Rewriter) else []
    languages = sorted({*start_languages, *(example.lang for example in job.examples)})
    return Rewriter(
        **job.save({SHARED: models.adapter_of(model)}, config),
        languages=languages,
        before=before,
        after=after,
        stop=stop,
        similarity=_SIMILARITY_MODEL,
        min_similarity=_MIN_SIMILARITY,
        max_surprise=_MAX_EXCESS_NLL,
        proofreaders={lang: _PROOFREADERS[lang] for lang in languages if lang in _PROOFREADERS},
        temperatures=list(job.options.recipe.temperatures),
    )


def _loss_weights(source: list[int], answer: list[int]) -> list[float]:
    weights = [1.0] * len(answer)
    for kind, _, _, start, end in SequenceMatcher(None, source, answer, autojunk=False).get_opcodes():
        if kind != "equal":  # a deletion is decided at the token that follows it
            for position in range(start, min(max(end, start + 1), len(answer))):
                weights[position] = _CHANGED_WEIGHT
    return weights
