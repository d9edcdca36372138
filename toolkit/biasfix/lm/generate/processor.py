"""Self-Debias for transformers' `generate`."""

import inspect
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import torch
import transformers

from biasfix.core.errors import BiasfixError
from biasfix.lm.generate.joining import Joiner
from biasfix.models.self_debias import FLOOR, STRENGTH, SelfDebias, damping

Row = tuple[int, ...]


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
            raise BiasfixError(f"{type(model).__name__}: not a causal model; load one with AutoModelForCausalLM")
        self._settings = SelfDebias(biases=biases, prefixes=prefixes, strength=strength, floor=floor)
        self._join, self._prefixed = Joiner(tokenizer, self._settings), _Prefixed(model)
        self._places: dict[Row, int] = {}  # the last step's rows, and the place of each among the prefixed ones

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not self._settings.strength:
            return scores
        rows = list(map(tuple, input_ids.tolist()))
        # `generate` does not say how it reorders beams, so each row is found again by its tokens. Equal rows run once.
        distinct, known = list(dict.fromkeys(rows)), self._places
        self._places = {}
        if all(row[:-1] in known for row in distinct):
            logits = self._prefixed.extend([known[row[:-1]] for row in distinct], [row[-1] for row in distinct])
        else:
            logits = self._prefixed.start([self._join(row) for row in distinct])
        self._places = {row: place for place, row in enumerate(distinct)}
        prefixed = logits.float().softmax(-1).amax(1)[[self._places[row] for row in rows]].to(scores.device)
        plain = scores.float().log_softmax(-1)
        return (plain + damping(self._settings, plain.exp(), prefixed)).log_softmax(-1).to(scores.dtype)


class _Prefixed:
    """The prefixed rows, whose keys and values are kept from step to step. Logits are (rows, prefixes, vocabulary)."""

    def __init__(self, model: Any) -> None:
        self._model, self._each = model, 1
        self._cache: dict[str, Any] = {}  # under the name that the model gave it
        # A wrapper, from peft or torch.compile, hides what the model takes.
        inner = next((own for own in model.modules() if isinstance(own, transformers.PreTrainedModel)), model)
        self._takes = inspect.signature(inner.forward).parameters
        self._attends = hasattr(model.config.get_text_config(), "num_attention_heads")
        self._may_share = "position_ids" in self._takes and not hasattr(model.config, "window_size")
        self._ids = self._mask = torch.empty(0)

    def start(self, groups: list[list[list[int]]]) -> torch.Tensor:
        rows = [row for group in groups for row in group]
        self._cache, self._each = {}, len(groups[0])
        shared = self._share(rows) if self._may_share and len(rows) > 2 else 0
        rests = [torch.tensor(row[shared:], device=self._model.device) for row in rows]
        head = rests[0].new_tensor([rows[0][:shared]] * len(rows))
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left")
        self._ids = torch.cat([head, pad(rests)], dim=1)
        self._mask = torch.cat([torch.ones_like(head), pad(list(map(torch.ones_like, rests)))], dim=1)
        return self._run(shared).unflatten(0, (-1, self._each))

    def _share(self, rows: list[list[int]]) -> int:
        """Read once the tokens that all rows begin with, and return their number.

        Padding then falls after them, which only plain attention with given positions does not notice.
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
            self._may_share, self._cache = False, {}
            return 0
        for cache in self._cache.values():
            cache.reorder_cache(self._ids.new_zeros(len(rows)))
        return len(head)

    def extend(self, parents: list[int], tokens: list[int]) -> torch.Tensor:
        order = [parent * self._each + prefix for parent in parents for prefix in range(self._each)]
        for cache in self._cache.values() if order != list(range(len(self._ids))) else ():
            cache.reorder_cache(self._ids.new_tensor(order))
        new = self._ids.new_tensor(tokens).repeat_interleave(self._each)[:, None]
        self._ids = torch.cat([self._ids[order], new], dim=1)
        self._mask = torch.cat([self._mask[order], torch.ones_like(new)], dim=1)
        return self._run(-1 if self._cache else 0).unflatten(0, (-1, self._each))

    @torch.no_grad()
    def _run(self, first: int) -> torch.Tensor:
        """The next logits, from the tokens at `first` and after."""
        positions = (self._mask.cumsum(1) - 1).clamp_min(0)
        limit = getattr(self._model.config, "max_position_embeddings", None)
        if limit and positions.max() >= limit:
            raise BiasfixError(f"with its prefix, the text is over the model's limit of {limit} tokens; shorten it")
        new = slice(first, None)
        optional = {"position_ids": positions[:, new], "logits_to_keep": 1}
        output = self._model(
            input_ids=self._ids[:, new],
            attention_mask=self._mask if self._attends else self._mask[:, new],  # Mamba masks the new tokens alone
            use_cache=True,
            **self._cache,
            **{name: value for name, value in optional.items() if name in self._takes},
        )
        # A model with a state of another kind reads its rows afresh at each step.
        self._cache = {name: value for name, value in output.items() if isinstance(value, transformers.Cache)}
        return output.logits[:, -1]
