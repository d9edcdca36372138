"""The float32 path: transformers and peft, on CUDA, MPS or the CPU."""

import numpy as np
import peft
import torch
import transformers

from biasfix.engines import models
from biasfix.engines.decoding import Decoding
from biasfix.packs.manifest import Experts, Rewriter
from biasfix.packs.pack import Pack


class Voters:
    def __init__(self, pack: Pack, experts: Experts, batch_size: int) -> None:
        self._shared_layers, self._batch_size = experts.shared_layers, batch_size
        self._names = [f"expert{expert}" for expert in range(experts.count)]
        outputs = 1 + len(pack.manifest.labels)
        model = models.pretrained("AutoModelForSequenceClassification", experts.base, num_labels=outputs)
        model = peft.get_peft_model(model, models.config_of(experts), self._names[0])
        for expert, name in enumerate(self._names):
            if expert:
                model.add_adapter(name, models.config_of(experts))
            models.set_adapter(model, pack.adapter(experts, expert), name)
        self._model = model.to(models.device()).eval()

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        order = sorted(range(len(rows)), key=lambda row: len(rows[row]))
        batches = [order[start : start + self._batch_size] for start in range(0, len(order), self._batch_size)]
        logits = np.concatenate([self._logits([rows[row] for row in batch]) for batch in batches])
        return logits[np.argsort(order)]

    def _logits(self, rows: list[list[int]]) -> np.ndarray:
        ids, mask = models.pad(rows, self._model.config.pad_token_id)
        logits = []
        with torch.no_grad():
            hidden = models.lower(self._model, self._shared_layers, ids, mask)
            for name in self._names:
                self._model.set_adapter(name)
                logits.append(models.upper(self._model, self._shared_layers, hidden, mask))
        return torch.stack(logits, dim=1).cpu().numpy()


class Choose(transformers.LogitsProcessor):
    """Leaves `generate` only the token that each row's own sampler takes."""

    def __init__(self, batch: list[Decoding]) -> None:
        self._batch = batch

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = zip(self._batch, scores.float().cpu().numpy(), strict=True)
        tokens = [[row.stop if row.done else row.choose(logits)] for row, logits in rows]
        return torch.full_like(scores, -torch.inf).scatter(1, torch.tensor(tokens, device=scores.device), 0.0)


class Generator:
    def __init__(self, pack: Pack, rewriter: Rewriter, batch_size: int) -> None:
        model = models.pretrained("AutoModelForCausalLM", rewriter.base)
        # A base model's own defaults, such as a repetition penalty, would punish the copying that a rewrite needs.
        model.generation_config = transformers.GenerationConfig(eos_token_id=rewriter.stop, pad_token_id=rewriter.stop)
        model = peft.get_peft_model(model, models.config_of(rewriter))
        models.set_adapter(model, pack.adapter(rewriter))
        self._model, self._batch_size = model.merge_and_unload().to(models.device()).eval(), batch_size

    def __call__(self, decodings: list[Decoding]) -> None:
        order = sorted(decodings, key=lambda decoding: len(decoding.prompt))
        for start in range(0, len(order), self._batch_size):
            batch = order[start : start + self._batch_size]
            ids, mask = models.pad([decoding.prompt for decoding in batch], batch[0].stop, "left")
            self._model.generate(
                input_ids=ids,
                attention_mask=mask,
                max_new_tokens=max(decoding.limit for decoding in batch),
                logits_processor=transformers.LogitsProcessorList([Choose(batch)]),
            )
