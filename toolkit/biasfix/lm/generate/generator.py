"""From prompts to continuations, with a model on this machine or on a vLLM server."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

import numpy as np

from biasfix.core.errors import ModelError, UsageError, first_line
from biasfix.core.seeds import seed_from
from biasfix.formats.read.rows import Row
from biasfix.lm.model.language_model import load_tokenizer
from biasfix.models import hub
from biasfix.models.sampling import BeamSearch, DecodingOptions, pick
from biasfix.models.self_debias import Prefixer, SelfDebias
from biasfix.models.vllm.client import Client
from biasfix.models.vllm.server_info import ServerInfo
from biasfix.models.vllm.stepper import MAX_LOGPROBS, SelfDebiasStepper
from biasfix.text.surrogates import replace_surrogates

Prompts = list[list[int]]  # one row's tokens: plain, and then after each prefix


@dataclass(frozen=True)
class Generation:
    status: Literal["ok", "empty", "error"]
    text: str | None = None  # the continuation, without the prompt
    finished: bool | None = None  # False if the length limit cut it
    reason: str | None = None


class Generator:
    """The part that both engines share, which needs no weights."""

    def __init__(self, base: hub.Base, options: DecodingOptions, settings: SelfDebias) -> None:
        config = hub.config(base)
        classes = config.get("architectures") or []
        if classes and not any(name.endswith(("CausalLM", "LMHeadModel")) for name in classes):
            raise ModelError(f"{base.name}: a {classes[0]} is not a causal model", "pass one such as GPT-2")
        self._options, self._settings = options, settings
        self._tokenizer = load_tokenizer(base)
        self._max_tokens = config.get("max_position_embeddings") or config.get("n_positions")
        path = hub.fetch(base, "generation_config.json", required=False)
        eos = (hub.parsed(path, json.loads) if path else config).get("eos_token_id")
        self._stop_tokens = {self._tokenizer.eos_token_id, *(eos if isinstance(eos, list) else [eos])} - {None}
        if not self._stop_tokens:
            raise ModelError(f"{base.name}: it has no token that ends a text", "pass another model")
        if self._tokenizer.pad_token_id is None:
            self._tokenizer.pad_token_id = min(self._stop_tokens)
        self._prefixer = Prefixer(self._tokenizer, settings)

    def generate(self, rows: Sequence[Row], seed: int) -> list[Generation]:
        encoded = list(map(self._encode, rows))
        groups = [item for item in encoded if isinstance(item, list)]
        # Each prompt has its own random generator, so that its neighbours in a batch cannot affect it.
        rngs = [np.random.default_rng(seed_from(seed, group[0])) for group in groups]
        continuations = iter(self._continue(groups, rngs) if groups else [])
        return [self._decode(item[0], next(continuations)) if isinstance(item, list) else item for item in encoded]

    def _continue(self, groups: list[Prompts], rngs: list[np.random.Generator]) -> list[list[int]]:
        raise NotImplementedError

    def _encode(self, row: Row) -> Prompts | Generation:
        """The prompt's tokens, or the final result for a row that cannot be continued."""
        if row.problem:
            return Generation("error", reason=row.problem)
        if not row.text or not row.text.strip():
            return Generation("empty", reason="no text")
        ids = self._prefixer.start_ids + self._prefixer.encode(replace_surrogates(row.text))
        group = [ids, *self._prefixer.prefixed(ids)]
        needed = max(map(len, group)) + self._options.max_new_tokens
        if self._max_tokens and needed > self._max_tokens:
            reason = f"it needs {needed} tokens, over the model's limit of {self._max_tokens}; shorten it"
            return Generation("error", reason=reason)
        return group

    def _decode(self, prompt: list[int], tokens: list[int]) -> Generation:
        kept = list(takewhile(lambda token: token not in self._stop_tokens, tokens))
        # Some tokenizers drop the opening space of a continuation that is decoded alone.
        before, whole, alone = self._tokenizer.batch_decode(
            [prompt, prompt + kept, kept], skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        text = whole.removeprefix(before) if whole.startswith(before) else alone
        return Generation("ok", text.rstrip("\ufffd"), len(kept) < len(tokens))  # the limit can cut a character


class LocalGenerator(Generator):
    def __init__(self, model: str | None, options: DecodingOptions, settings: SelfDebias) -> None:
        from transformers import GenerationConfig

        from biasfix.models.torch import models

        base = hub.pinned(model or hub.INSTRUCTION_MODEL)
        super().__init__(base, options, settings)
        try:
            self._model = models.pretrained("AutoModelForCausalLM", base).to(models.device()).eval()
        except (ValueError, OSError) as error:
            raise ModelError(f"{base.name}: cannot be loaded as a causal model ({first_line(error)})") from error
        # The model's own defaults, such as a repetition penalty, would make the engines differ.
        self._model.generation_config = GenerationConfig(
            eos_token_id=sorted(self._stop_tokens), pad_token_id=self._tokenizer.pad_token_id
        )

    def _continue(self, groups: list[Prompts], rngs: list[np.random.Generator]) -> list[list[int]]:
        from biasfix.lm.generate.processor import SelfDebiasLogitsProcessor
        from biasfix.models.torch import models

        max_new_tokens, beams, temperature, top_k = self._options

        def sample(input_ids: Any, scores: Any) -> Any:
            rows = zip(scores.float().cpu().numpy(), rngs, strict=True)
            return models.force_tokens(scores, [pick(row, temperature, top_k, rng) for row, rng in rows])

        debias = SelfDebiasLogitsProcessor(self._model, self._tokenizer, **vars(self._settings))
        ids, mask = models.pad([group[0] for group in groups], self._tokenizer.pad_token_id, "left")
        options = {"max_new_tokens": max_new_tokens, "num_beams": beams, "attention_mask": mask}
        output = self._model.generate(ids, logits_processor=[debias, sample] if temperature else [debias], **options)
        return output[:, ids.shape[1] :].tolist()


class ServerGenerator(Generator):
    def __init__(self, model: str | None, options: DecodingOptions, settings: SelfDebias, client: Client) -> None:
        server = ServerInfo(client)
        base = hub.pinned(model or server.source)
        server.require_base(base)
        server.require_spare_slot()
        super().__init__(base, options, settings)
        self._max_tokens = server.limit
        self._stepper = SelfDebiasStepper(client, server.name, settings)

    def _continue(self, groups: list[Prompts], rngs: list[np.random.Generator]) -> list[list[int]]:
        searches = [BeamSearch(self._options, self._stop_tokens, rng) for rng in rngs]
        while requests := [
            [prompt + tokens for prompt in group]
            for group, search in zip(groups, searches, strict=True)
            for _, tokens in search.active
        ]:
            choices = (debiased for _, debiased in self._stepper(requests))
            if self._options.temperature and self._options.top_k > self._stepper.width:
                message = f"--top-k {self._options.top_k}: this server reports on only {self._stepper.width} tokens"
                raise UsageError(message, f"lower it, or start the server with --max-logprobs {MAX_LOGPROBS}")
            for search in searches:
                if search.active:
                    search.advance([next(choices) for _ in search.active])
        return [search.best for search in searches]
