"""The float32 path: transformers and peft, on CUDA, MPS or the CPU. Instruction models may be bfloat16 instead."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import peft
import torch
import transformers

from biasfix.models.torch import models
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.engines.torch import instruct
from biasfix.moderation.packs.manifest import Experts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import VotePrompt

T = TypeVar("T")


class _Experts:
    """A model with an adapter for each expert."""

    def __init__(self, model: models.Model, pack: Pack, experts: Experts, batch_size: int) -> None:
        self._names = [f"expert{expert}" for expert in range(experts.count)]
        self._batch_size = batch_size
        model = peft.get_peft_model(model, peft.LoraConfig(**experts.lora_settings), self._names[0])
        for expert, name in enumerate(self._names):
            if expert:
                model.add_adapter(name, peft.LoraConfig(**experts.lora_settings))
            models.set_adapter(model, pack.adapter(experts, expert), name)
        self._model = model.to(models.device()).eval()

    def _in_batches(self, rows: Sequence[Any], run: Callable[[list[Any]], Iterable[T]]) -> list[T]:
        order = sorted(range(len(rows)), key=lambda row: len(rows[row]))
        results: dict[int, T] = {}
        with torch.no_grad():
            for start in range(0, len(order), self._batch_size):
                batch = order[start : start + self._batch_size]
                results.update(zip(batch, run([rows[row] for row in batch]), strict=True))
        return [results[row] for row in range(len(rows))]

    def _each_expert(self, finish: Callable[[], torch.Tensor]) -> np.ndarray:
        """Logits of shape (rows, experts, 1 + labels)."""
        logits = []
        for name in self._names:
            self._model.set_adapter(name)
            logits.append(finish())
        return torch.stack(logits, dim=1).cpu().numpy()


class Classifiers(_Experts):
    def __init__(self, pack: Pack, experts: Experts, batch_size: int) -> None:
        self._lower_layers, self._shared_layers = experts.lower_layers, experts.shared_layers
        outputs = 1 + len(pack.manifest.labels)
        model = models.pretrained("AutoModelForSequenceClassification", experts.base, num_labels=outputs)
        super().__init__(model, pack, experts, batch_size)

    def lower(self, rows: list[list[int]]) -> list[np.ndarray]:
        def run(batch: list[list[int]]) -> Iterable[np.ndarray]:
            ids, mask = models.pad(batch, self._model.config.pad_token_id)
            states = models.run_layers(self._model, slice(self._lower_layers), ids, mask).cpu().numpy()
            return (padded[: len(row)] for padded, row in zip(states, batch, strict=True))

        return self._in_batches(rows, run)

    def upper(self, states: list[np.ndarray]) -> list[tuple[np.ndarray, ...]]:
        def run(batch: list[np.ndarray]) -> Iterable[tuple[np.ndarray, ...]]:
            hidden, mask = models.pad(batch, 0)
            hidden = models.run_layers(self._model, slice(self._lower_layers, self._shared_layers), hidden, mask)
            logits = self._each_expert(lambda: models.expert_logits(self._model, self._shared_layers, hidden, mask))
            return zip(logits, hidden.cpu().numpy(), strict=True)

        return self._in_batches(states, run)


class InstructVoters(_Experts):
    def __init__(self, pack: Pack, experts: Experts, batch_size: int, dtype: str, prompt: VotePrompt) -> None:
        model = instruct.pretrained(experts.base, dtype=dtype)
        self._head = instruct.InstructHead(model, prompt, experts.shared_layers)
        super().__init__(model, pack, experts, batch_size)

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        def run(batch: list[list[int]]) -> np.ndarray:
            return self._each_expert(partial(self._head.upper, self._head.lower(batch)))

        return np.stack(self._in_batches(rows, run))


def _force_chosen_tokens(batch: list[Decoding], input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    """Make `generate` take the token that each `Decoding` chooses, in the rows of all its prompts."""
    rows = zip(batch, np.split(scores.float().cpu().numpy(), len(batch)), strict=True)
    tokens = [row.stop if row.done else row.choose(logits) for row, logits in rows]
    return models.force_tokens(scores, [token for token in tokens for _ in batch[0].prompts])


class Decoder:
    def __init__(self, pack: Pack, batch_size: int, dtype: str) -> None:
        rewriter = pack.rewriter
        model = models.pretrained("AutoModelForCausalLM", rewriter.base, dtype=dtype)
        # A base model's own defaults, such as a repetition penalty, would punish the copying that a rewrite needs.
        model.generation_config = transformers.GenerationConfig(eos_token_id=rewriter.stop, pad_token_id=rewriter.stop)
        model = peft.get_peft_model(model, peft.LoraConfig(**rewriter.lora_settings))
        models.set_adapter(model, pack.adapter(rewriter))
        self._model = model.merge_and_unload().to(models.device()).eval()
        self._batch_size = batch_size

    def __call__(self, decodings: list[Decoding]) -> None:
        order = sorted(decodings, key=lambda decoding: len(decoding.prompt))
        for start in range(0, len(order), self._batch_size):
            batch = order[start : start + self._batch_size]
            prompts = [prompt + row.tokens for row in batch for prompt in row.prompts]
            ids, mask = models.pad(prompts, batch[0].stop, "left")
            limit = max(decoding.limit for decoding in batch)
            choose = partial(_force_chosen_tokens, batch)
            self._model.generate(input_ids=ids, attention_mask=mask, max_new_tokens=limit, logits_processor=[choose])
