"""Training one language's experts on an encoder, together with the heads for the exit, the words and the target."""

import random
from dataclasses import replace

import peft
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from biasfix.models.torch import models
from biasfix.moderation.packs.manifest import TARGETS, Experts, Heads, lora_settings
from biasfix.moderation.packs.pack import HEADS, is_output_layer
from biasfix.moderation.packs.prompts import EncoderPrompt
from biasfix.moderation.train.examples import LABELS, Example
from biasfix.moderation.train.experts import EXPERT_LAYERS, MAX_TOKENS, ExpertTrainer
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.variations import variations
from biasfix.text.alignment import carry_spans
from biasfix.text.disguises import experts_text

LORA_TARGETS = ["query", "key", "value", "dense"]
# Eager attention's backward pass is twice as fast on a CPU.
FAST_ENCODER = {"attn_implementation": "eager", "attention_probs_dropout_prob": 0.0, "hidden_dropout_prob": 0.0}
_EXIT_SHARE = 1 / 3  # of the layers
_LOSS_WEIGHTS = {"exit": 0.4, "words": 0.4, "target": 0.15}  # the experts' loss has weight 1
_CLEARLY_CLEAN = 0.1  # the exit learns to hold back every row whose target is higher
_SKIP_BELOW = -4.0  # a clean row whose exit logit is lower skips the upper layers, as it will in use
_UNEDITED_WEIGHT = 0.2  # a rewrite changes some of the words that carry the bias, and seldom all
_MAX_TOP_ROWS = 2500
_NO_TARGET = -100  # torch's ignore_index


class EncoderTrainer(ExpertTrainer):
    def __init__(self, job: TrainingJob) -> None:
        start = job.start if isinstance(job.start, Experts) else None
        start_heads = start.heads if start else None
        in_context = any(row.has_neighbours for row in job.examples) or bool(start_heads and start_heads.context)
        examples = variations(job.examples, job.hyperparameters.epochs, in_context, job.options.seed)
        prompt = EncoderPrompt(job.base, MAX_TOKENS)
        ids, self._marks = zip(*(_encoded(row, prompt) for row in examples), strict=True)
        super().__init__(job, examples, list(ids))

        torch.manual_seed(job.options.seed)
        outputs = 1 + len(LABELS)
        model = models.pretrained("AutoModelForSequenceClassification", job.base, num_labels=outputs, **FAST_ENCODER)
        depth, width = model.config.num_hidden_layers, model.config.hidden_size
        self.shared_layers = max(1, depth - EXPERT_LAYERS)
        self._heads = Heads(
            exit_layers=max(1, int(depth * _EXIT_SHARE)),
            context=in_context,
            words=any(row.words for row in examples) or bool(start_heads and start_heads.words),
            target=any(row.about for row in examples) or bool(start_heads and start_heads.target),
        )
        rank = job.hyperparameters.rank
        layers = start.layers if start else list(range(depth))
        self.config = peft.LoraConfig(**lora_settings(job.base, "SEQ_CLS", rank, 2 * rank, LORA_TARGETS, layers))
        # The classifier reads only the first token, so the last layer drops the others after its attention.
        last_attention = model.base_model.encoder.layer[-1].attention.output
        last_attention.register_forward_pre_hook(lambda _, states: tuple(state[:, :1] for state in states))
        self.model = job.add_adapter(model, self.config)

        sizes = {"exit": 1 + len(LABELS), "words": 1, "target": len(TARGETS)}
        self._linear = torch.nn.ModuleDict({name: torch.nn.Linear(width, size) for name, size in sizes.items()})
        if job.options.start and start and start_heads:
            stored = job.options.start.tensors(start, HEADS)
            self._linear.load_state_dict({name: torch.from_numpy(stored[name]) for name in self._linear.state_dict()})
        self._linear.to(models.device())

    def train(self) -> Experts:
        job, rows = self.job, range(len(self.ids))
        trained = torch.nn.ModuleList([self.model, self._linear])
        once = replace(job.hyperparameters, epochs=1)  # the rows already hold every epoch
        job.fit("shared layers", trained, rows, self.lengths, self._joint_loss, once)
        sample = random.Random(job.options.seed).sample(rows, min(len(job.examples), _MAX_TOP_ROWS))
        heads = {name: tensor.cpu().numpy() for name, tensor in self._linear.state_dict().items()}
        return Experts(**self._save(self._train_top_layers(sorted(sample)) | {HEADS: heads}), heads=self._heads)

    def _joint_loss(self, batch: list[int]) -> torch.Tensor:
        ids, mask = self._padded(batch)
        marks = models.pad([self._marks[row] for row in batch], -1)[0]
        inside = (marks[..., 0] >= 0)[..., None]  # the sentence's own tokens, without its neighbours'

        def pooled(hidden: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
            return (hidden[:, : inside.shape[1]] * inside).sum(1) / inside.sum(1)

        hidden = models.run_layers(self.model, slice(self._heads.exit_layers), ids, mask)
        exits = self._linear["exit"](pooled(hidden, inside)).float()
        goals = self._targets[batch]
        goals[:, 0] = goals[:, 0] > _CLEARLY_CLEAN
        losses = {"exit": binary_cross_entropy_with_logits(exits, goals, self._weights[batch], reduction="sum")}

        staying = (goals[:, 0] > 0) | (exits[:, 0] > _SKIP_BELOW)
        staying[0] = True  # the upper layers keep seeing some rows of every kind
        kept = [row for row, stays in zip(batch, staying.tolist(), strict=True) if stays]
        hidden, mask, marks, inside = (tensor[staying] for tensor in (hidden, mask, marks, inside))
        hidden = models.run_layers(self.model, slice(self._heads.exit_layers, self.shared_layers), hidden, mask)
        logits = models.expert_logits(self.model, self.shared_layers, hidden, mask)

        tokens = self._linear["words"](hidden[:, : marks.shape[1]])[..., 0].float()
        marked, weights = marks.clamp(min=0).unbind(-1)
        losses["words"] = binary_cross_entropy_with_logits(tokens, marked, weights, reduction="sum")
        abouts = [self.examples[row].about for row in kept]
        targets = torch.tensor([TARGETS.index(about) if about else _NO_TARGET for about in abouts], device=ids.device)
        losses["target"] = cross_entropy(self._linear["target"](pooled(hidden, inside)), targets, reduction="sum")
        heads_loss = sum(_LOSS_WEIGHTS[name] * loss for name, loss in losses.items())
        return (self._loss(logits, kept) * len(kept) + heads_loss) / len(batch)

    def _shared_states(self, batch: list[int]) -> list[torch.Tensor]:
        states = models.run_layers(self.model, slice(self.shared_layers), *self._padded(batch))
        return [state[: self.lengths[row]].half().cpu() for row, state in zip(batch, states, strict=True)]

    def _expert_logits(self, states: list[torch.Tensor]) -> torch.Tensor:
        padded, mask = models.pad(states, 0)
        return models.expert_logits(self.model, self.shared_layers, padded.float(), mask)

    def _is_per_expert(self, name: str) -> bool:
        top_layers = range(self.shared_layers, self.model.config.num_hidden_layers)
        return is_output_layer(name) or any(f".layer.{layer}." in name for layer in top_layers)

    def _padded(self, batch: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return models.pad([self.ids[row] for row in batch], self.model.config.pad_token_id)


def _encoded(row: Example, prompt: EncoderPrompt) -> tuple[list[int], torch.Tensor]:
    """The row's tokens, and for each token of the sentence itself, whether it is marked and its weight in the loss."""
    text = experts_text(row.text)
    window = prompt.windows(text, experts_text(row.before), experts_text(row.after))[0]
    words = carry_spans(row.words, row.text, text) if row.words else ()
    marked = torch.tensor([float(any(a < end and b > start for a, b in words)) for start, end in window.offsets])
    weights = marked.clamp(min=_UNEDITED_WEIGHT if row.words_are_edits else 1.0) * bool(words) / len(marked)
    return window.ids, torch.stack([marked, weights], dim=-1)
