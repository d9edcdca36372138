"""Voting with an instruction model on torch, for training and for the float32 engine.

Every row starts with the same instructions. Where the architecture allows, a batch is one long sequence, with the
instructions once and then each row, and a special attention keeps the rows apart.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.models.torch import models
from biasfix.moderation.packs.prompts import VotePrompt

_ATTENTION = "biasfix_shared_prefix"
_SUPPORTED = ("granite", "granitemoehybrid", "llama", "qwen2", "qwen3")


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: None,
    *,
    scaling: float,
    layout: tuple[int, int],
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Tensors are (1, heads, tokens, width); `layout` is the prefix's length and the number of rows."""
    prefix, rows = layout

    def by_row(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[0, :, prefix:].unflatten(1, (rows, -1)).transpose(0, 1)

    def with_prefix(tensor: torch.Tensor) -> torch.Tensor:
        return torch.cat([tensor[:, :, :prefix].expand(rows, -1, -1, -1), by_row(tensor)], dim=2)

    attend = partial(scaled_dot_product_attention, scale=scaling, enable_gqa=True)
    head = attend(query[:, :, :prefix], key[:, :, :prefix], value[:, :, :prefix], is_causal=True)
    length = (query.shape[2] - prefix) // rows
    visible = torch.ones(length, prefix + length, dtype=torch.bool, device=query.device).tril(prefix)
    rest = attend(by_row(query), with_prefix(key), with_prefix(value), visible)
    return torch.cat([head[0].transpose(0, 1), rest.transpose(1, 2).flatten(0, 1)])[None], None


transformers.AttentionInterface.register(_ATTENTION, _attend)


def _can_pack(base: Base) -> bool:
    """Whether the model has only full attention, so that a batch can be packed into one sequence."""
    config = hub.config(base)
    kinds = set(config.get("layer_types") or [])
    windowed = config.get("use_sliding_window")
    return config["model_type"] in _SUPPORTED and kinds <= {"attention", "full_attention"} and not windowed


def pretrained(base: Base, **options: Any) -> models.Model:
    attention = {"attn_implementation": _ATTENTION} if _can_pack(base) else {}
    return models.pretrained("AutoModelForCausalLM", base, **attention, **options)


class _Skip(torch.nn.Module):
    """Stands in for a layer, and passes on its input or the states that it was given."""

    def __init__(self, states: torch.Tensor | None = None) -> None:
        super().__init__()
        self._states = states

    def forward(self, hidden_states: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return hidden_states if self._states is None else self._states


class InstructHead:
    """Gives logits of shape (rows, 1 + labels). `lower` and `upper` do so in two halves, of which experts share the
    first. With other architectures, or no shared layers, `upper` does all the work."""

    def __init__(self, model: models.Model, prompt: VotePrompt, shared_layers: int) -> None:
        """`model` comes from `pretrained`; adapters may be added to it afterwards."""
        self._body = model.base_model
        self._prefix = torch.tensor(prompt.prefix, device=models.device())
        self._packed = model.config._attn_implementation == _ATTENTION
        self._shared = shared_layers if self._packed else 0
        self._model, self._answers = model, prompt.answers
        self._contrasts = torch.from_numpy(prompt.contrasts).to(models.device())
        self._head = model.get_output_embeddings().weight[prompt.answers].detach().float().to(models.device())
        self._head /= getattr(model.config, "logits_scaling", 1)
        self._prefix_states = self._prefix

    def __call__(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        if self._packed:
            return self._logits(self._run(rows), rows)
        ids, mask = models.pad([[*self._prefix.tolist(), *row] for row in rows], 0)
        ends, where = (mask.sum(1) - 1).unique(return_inverse=True)
        logits = self._model(input_ids=ids, attention_mask=mask, use_cache=False, logits_to_keep=ends).logits
        picked = logits[range(len(rows)), where if logits.shape[1] == len(ends) else ends[where]]
        with torch.autocast(models.device().type, enabled=False):
            return picked[:, self._answers].float() @ self._contrasts.T

    def lower(self, rows: Sequence[Sequence[int]]) -> list[Any]:
        if not self._shared:
            return list(rows)
        with self._only_layers(range(self._shared), None):
            states = self._run(rows)
        self._prefix_states = states[: len(self._prefix)].clone()
        padded = states[len(self._prefix) :].unflatten(0, (len(rows), -1))
        return [state[: len(row)].to("cpu", copy=True) for state, row in zip(padded, rows, strict=True)]

    def upper(self, rows: Sequence[Any]) -> torch.Tensor:
        if not self._shared:
            return self(rows)
        states = torch.cat([self._prefix_states, models.pad(rows, 0)[0].flatten(0, 1)])
        with self._only_layers(range(self._shared, len(self._body.layers)), states[None]):
            return self._logits(self._run([[0] * len(row) for row in rows]), rows)

    def _run(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        ids, start = models.pad(rows, 0)[0], len(self._prefix)
        positions = torch.cat([torch.arange(start), torch.arange(start, start + ids.shape[1]).repeat(len(rows))])
        return self._body(
            input_ids=torch.cat([self._prefix, ids.flatten()])[None],
            position_ids=positions[None].to(ids.device),
            use_cache=False,
            layout=(start, len(rows)),
        ).last_hidden_state[0]

    def _logits(self, states: torch.Tensor, rows: Sequence[Any]) -> torch.Tensor:
        padded = states[len(self._prefix) :].unflatten(0, (len(rows), -1))
        last = padded[range(len(rows)), [len(row) - 1 for row in rows]]
        with torch.autocast(models.device().type, enabled=False):  # the logits are large, and their differences small
            return last.float() @ (self._contrasts @ self._head).T

    @contextmanager
    def _only_layers(self, kept: range, states: torch.Tensor | None) -> Iterator[None]:
        layers, norm = self._body.layers, self._body.norm
        skip = _Skip(states)
        self._body.layers = torch.nn.ModuleList(layer if at in kept else skip for at, layer in enumerate(layers))
        self._body.norm = norm if kept.stop == len(layers) else _Skip()
        try:
            yield
        finally:
            self._body.layers, self._body.norm = layers, norm
