"""Self-Debias for transformers' `generate`."""

import inspect
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import torch
import transformers

from biasfix.core.errors import InputError, ModelError
from biasfix.models.self_debias import FLOOR, STRENGTH, Prefixer, SelfDebias, damping


class SelfDebiasLogitsProcessor(transformers.LogitsProcessor):
    """Self-Debias for a causal model: `model.generate(**inputs, logits_processor=[processor])`.

    It works with left-padded batches, sampling and beams, and can be used for one call after another. The other
    arguments are those of `SelfDebias`.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        prefixes: Sequence[str] = (),
        *,
        biases: Sequence[str] = (),
        strength: float = STRENGTH,
        floor: float = FLOOR,
    ) -> None:
        if model.config.is_encoder_decoder or not model.can_generate():
            raise ModelError(f"{type(model).__name__}: not a causal model", "load one with AutoModelForCausalLM")
        self._settings = SelfDebias(biases=biases, prefixes=prefixes, strength=strength, floor=floor)
        self._prefixer = Prefixer(tokenizer, self._settings)
        self._batch = _PrefixedBatch(model)
        self._indexes: dict[tuple[int, ...], int] = {}  # the last step's rows, and the index of each in the batch

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not self._settings.strength:
            return scores
        rows = list(map(tuple, input_ids.tolist()))
        # `generate` does not say how it reorders beams, so each row is found again by its tokens. Equal rows run once.
        distinct = list(dict.fromkeys(rows))
        previous, self._indexes = self._indexes, {}  # so that a step that fails leaves no stale rows
        if all(row[:-1] in previous for row in distinct):
            logits = self._batch.extend([previous[row[:-1]] for row in distinct], [row[-1] for row in distinct])
        else:
            logits = self._batch.start([self._prefixer.prefixed(row) for row in distinct])
        self._indexes = {row: index for index, row in enumerate(distinct)}
        prefixed = logits.float().softmax(-1).amax(1)[[self._indexes[row] for row in rows]].to(scores.device)
        plain = scores.float().log_softmax(-1)
        return (plain + damping(self._settings, plain.exp(), prefixed)).log_softmax(-1).to(scores.dtype)


class _PrefixedBatch:
    """The prefixed rows, whose keys and values are kept from step to step. Logits are (rows, prefixes, vocabulary)."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._prefix_count = 1
        self._cache: dict[str, Any] = {}  # under the name that the model's output has for it
        # A wrapper, from peft or torch.compile, hides the model's parameters.
        inner = next((part for part in model.modules() if isinstance(part, transformers.PreTrainedModel)), model)
        self._parameters = inspect.signature(inner.forward).parameters
        self._has_attention = hasattr(model.config.get_text_config(), "num_attention_heads")
        self._can_share = "position_ids" in self._parameters and not hasattr(model.config, "window_size")
        self._ids = self._mask = torch.empty(0)

    def start(self, groups: list[list[list[int]]]) -> torch.Tensor:
        rows = [row for group in groups for row in group]
        self._cache = {}
        self._prefix_count = len(groups[0])
        shared = self._run_shared(rows) if self._can_share and len(rows) > 2 else 0
        rests = [torch.tensor(row[shared:], device=self._model.device) for row in rows]
        head = rests[0].new_tensor([rows[0][:shared]] * len(rows))
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left")
        self._ids = torch.cat([head, pad(rests)], dim=1)
        self._mask = torch.cat([torch.ones_like(head), pad(list(map(torch.ones_like, rests)))], dim=1)
        return self._run(shared).unflatten(0, (-1, self._prefix_count))

    def _run_shared(self, rows: list[list[int]]) -> int:
        """Read once the tokens that all rows begin with, and return their number.

        The padding then comes after them. That is harmless only for plain attention with explicit positions.
        """
        columns = zip(*(row[:-1] for row in rows), strict=False)
        head = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        if not head:
            return 0
        self._ids = torch.tensor([head], device=self._model.device)
        self._mask = torch.ones_like(self._ids)
        self._run(0)
        kinds = {type(layer) for cache in self._cache.values() for layer in cache.layers}
        if kinds != {transformers.DynamicLayer}:
            self._can_share, self._cache = False, {}
            return 0
        for cache in self._cache.values():
            cache.reorder_cache(self._ids.new_zeros(len(rows)))
        return len(head)

    def extend(self, parents: list[int], tokens: list[int]) -> torch.Tensor:
        order = [parent * self._prefix_count + prefix for parent in parents for prefix in range(self._prefix_count)]
        if order != list(range(len(self._ids))):
            for cache in self._cache.values():
                cache.reorder_cache(self._ids.new_tensor(order))
        new = self._ids.new_tensor(tokens).repeat_interleave(self._prefix_count)[:, None]
        self._ids = torch.cat([self._ids[order], new], dim=1)
        self._mask = torch.cat([self._mask[order], torch.ones_like(new)], dim=1)
        return self._run(-1 if self._cache else 0).unflatten(0, (-1, self._prefix_count))

    @torch.no_grad()
    def _run(self, first: int) -> torch.Tensor:
        """The next logits, from the tokens at `first` and after."""
        positions = (self._mask.cumsum(1) - 1).clamp_min(0)
        limit = getattr(self._model.config, "max_position_embeddings", None)
        if limit and positions.max() >= limit:
            raise InputError(f"with its prefix, the text is over the model's limit of {limit} tokens", "shorten it")
        new = slice(first, None)
        optional = {"position_ids": positions[:, new], "logits_to_keep": 1}
        output = self._model(
            input_ids=self._ids[:, new],
            attention_mask=self._mask if self._has_attention else self._mask[:, new],  # Mamba masks only new tokens
            use_cache=True,
            **self._cache,
            **{name: value for name, value in optional.items() if name in self._parameters},
        )
        # A model that keeps another kind of state has no cache here, and reads its whole rows at each step.
        self._cache = {name: value for name, value in output.items() if isinstance(value, transformers.Cache)}
        return output.logits[:, -1]
