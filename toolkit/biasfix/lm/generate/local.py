"""Continuations from a model on this machine."""

from functools import partial

import numpy as np
import torch
import transformers

from biasfix.core.errors import BiasfixError, first_line
from biasfix.lm.generate.processor import SelfDebiasLogitsProcessor
from biasfix.lm.generate.vocabulary import Vocabulary
from biasfix.models.hub import Base
from biasfix.models.sampling import Search, pick
from biasfix.models.self_debias import SelfDebias
from biasfix.models.torch import models


class _Draw(transformers.LogitsProcessor):
    """Samples with a generator for each row, so that neighbours in a batch cannot affect it."""

    def __init__(self, search: Search, seeds: list[int]) -> None:
        self._search, self._rngs = search, list(map(np.random.default_rng, seeds))

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = zip(scores.float().cpu().numpy(), self._rngs, strict=True)
        return models.force_tokens(
            scores, [pick(row, self._search.temperature, self._search.top_k, rng) for row, rng in rows]
        )


class LocalSteps:
    def __init__(self, base: Base, vocabulary: Vocabulary, search: Search, settings: SelfDebias) -> None:
        try:
            model = models.pretrained("AutoModelForCausalLM", base)
        except (ValueError, OSError) as error:
            raise BiasfixError(f"{base.name}: cannot be loaded as a causal model ({first_line(error)})") from error
        # The model's own defaults, such as a repetition penalty, would make the engines differ.
        model.generation_config = transformers.GenerationConfig(
            eos_token_id=sorted(vocabulary.stops), pad_token_id=vocabulary.padding
        )
        self._model, self._search, self._padding = model.to(models.device()).eval(), search, vocabulary.padding
        self._debias = partial(SelfDebiasLogitsProcessor, model, vocabulary.tokenizer, **vars(settings))

    def __call__(self, prompts: list[list[int]], seeds: list[int]) -> list[list[int]]:
        ids, mask = models.pad(prompts, self._padding, "left")
        output = self._model.generate(
            input_ids=ids,
            attention_mask=mask,
            max_new_tokens=self._search.tokens,
            num_beams=self._search.beams,
            logits_processor=[self._debias(), *([_Draw(self._search, seeds)] if self._search.temperature else [])],
        )
        return output[:, ids.shape[1] :].tolist()
