"""Train the rewriter: one LoRA adapter on an instruction model, for all languages."""

import json
from difflib import SequenceMatcher

import torch
import transformers

from biasfix.engines import models
from biasfix.errors import BiasfixError, first_line
from biasfix.files import shipped
from biasfix.packs import hub
from biasfix.packs.manifest import Base, Proofreader, Rewriter
from biasfix.packs.pack import SHARED
from biasfix.rewriting.prompt import Prompt
from biasfix.splitting.forms import for_rewriter
from biasfix.training.bases import DEFAULT_BASES, SIMILARITY
from biasfix.training.job import Job

_MIN_SIMILARITY = 0.25  # low, since turning a short ban into a free choice moves it far
_MAX_SURPRISE = 1.5  # nats; a small model mostly garbles what it finds less likely than this
# English has none: there, RoBERTa refuses good rewrites as often as garbled ones.
_PROOFREADERS = {"zh": Proofreader(DEFAULT_BASES["zh"], max_misfit=5.0)}
# Most of a rewrite is copied, and a model that is paid alike for every token learns to copy all of it.
_CHANGED_WEIGHT = 2.0


def train_rewriter(job: Job) -> Rewriter:
    before, after, stop = template(job.base)
    prompt = Prompt(job.base, before, after, job.labels)
    torch.manual_seed(job.seed)
    model = models.pretrained("AutoModelForCausalLM", job.base, attn_implementation="eager")
    body, head, depth = model.base_model, model.get_output_embeddings(), model.config.num_hidden_layers
    scaling = getattr(model.config, "logits_scaling", 1)
    targets = {name.rpartition(".")[2] for name, part in body.named_modules() if isinstance(part, torch.nn.Linear)}
    layers = list(range(depth * 2 // 5, depth))
    config = models.lora_config(job.base, "CAUSAL_LM", job.rank, 2 * job.rank, sorted(targets), layers)
    model = job.adapted(model, config)

    ids, weights = [], []
    for example in job.examples:
        source = for_rewriter(example.text)
        asked, answer = prompt(source, example.labels), [*prompt.encode(for_rewriter(example.rewrite or "")), stop]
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
    )


def _weights(source: list[int], answer: list[int]) -> list[float]:
    weights = [1.0] * len(answer)
    for kind, _, _, start, end in SequenceMatcher(None, source, answer, autojunk=False).get_opcodes():
        if kind != "equal":  # a deletion is decided at the token that follows it
            for position in range(start, min(max(end, start + 1), len(answer))):
                weights[position] = _CHANGED_WEIGHT
    return weights


def template(base: Base) -> tuple[str, str, int]:
    """The chat template's text before and after the sentence, and the token that ends an answer."""
    hub.fetch(base, "tokenizer.json")
    settings = hub.fetch(base, "tokenizer_config.json", required=False)
    if not (settings and json.loads(settings.read_bytes()).get("chat_template")):
        hub.fetch(base, "chat_template.jinja", required=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.folder(base))
    if not tokenizer.chat_template:
        raise BiasfixError(f"{base.name}: no chat template; give an instruction model as --base")
    instruction = shipped("prompts/rewrite.txt").read_text(encoding="utf-8").strip()
    messages = [{"role": "system", "content": instruction}, {"role": "user", "content": "{sentence}"}]
    try:
        rendered = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        before, after = rendered.split("{sentence}")
    except Exception as error:  # a template is a program, and can raise anything
        raise BiasfixError(
            f"{base.name}: its chat template fails ({first_line(error)}); give another --base"
        ) from error
    return before, after, tokenizer.eos_token_id
