"""Torch models with their LoRA adapters, for training and for the float32 engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import peft
import torch
import transformers

from biasfix.core.device import DEVICE_VARIABLE, chosen_device, thread_limit
from biasfix.core.errors import UsageError
from biasfix.models import hub
from biasfix.models.hub import Base, Tensors

Model = Any


def device() -> torch.device:
    chosen = torch.device(chosen_device())
    if chosen.type != "cpu" and (chosen.index or 0) >= torch.get_device_module(chosen).device_count():
        raise UsageError(f"{DEVICE_VARIABLE}={chosen}: torch finds no such device", "unset it to use the CPU")
    return chosen


def pretrained(auto_class: str, base: Base, **options: Any) -> Model:
    return pretrained_with_report(auto_class, base, **options)[0]


def pretrained_with_report(auto_class: str, base: Base, **options: Any) -> tuple[Model, dict[str, Any]]:
    """The model, with transformers' report of the weights that it did not find or use."""
    hub.weight_files(base)
    if (limit := thread_limit()) and limit < torch.get_num_threads():
        torch.set_num_threads(limit)
    # By default, loading warns of the unused pretraining heads, and draws a progress bar even in a pipe.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options.setdefault("dtype", torch.float32)
    load = getattr(transformers, auto_class).from_pretrained
    model, report = load(hub.folder(base), use_safetensors=True, output_loading_info=True, **options)
    model.name_or_path = base.name  # PEFT records this, and it must not be a path in the cache
    return model, report


def adapter_of(model: Model) -> Tensors:
    state = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    return {name: tensor.detach().float().cpu().numpy().copy() for name, tensor in state.items()}


def set_adapter(model: Model, tensors: Tensors, name: str = "default") -> None:
    peft.set_peft_model_state_dict(model, {key: torch.from_numpy(value) for key, value in tensors.items()}, name)


def pad(rows: Sequence[Any], value: float, side: str = "right") -> tuple[torch.Tensor, torch.Tensor]:
    """Stack rows of different lengths on the device. The second tensor is the attention mask."""
    tensors = [torch.as_tensor(row) for row in rows]
    ones = [torch.ones(len(row), dtype=torch.long) for row in rows]
    stack = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side=side)
    return stack(tensors, padding_value=value).to(device()), stack(ones, padding_value=0).to(device())


def force_tokens(scores: torch.Tensor, tokens: list[int]) -> torch.Tensor:
    """Scores that force each row to generate its token of `tokens`."""
    return torch.full_like(scores, -torch.inf).scatter(1, torch.tensor(tokens, device=scores.device)[:, None], 0.0)


class _NoEmbeddings(torch.nn.Module):
    def forward(self, inputs_embeds: torch.Tensor, **_: Any) -> torch.Tensor:
        return inputs_embeds


@contextmanager
def _only_layers(model: Model, layers: slice) -> Iterator[Model]:
    """Temporarily cut an encoder down to `layers`."""
    body = model.get_base_model().base_model
    original = body.embeddings, body.encoder.layer
    body.encoder.layer = body.encoder.layer[layers]
    if layers.start:
        body.embeddings = _NoEmbeddings()
    try:
        yield body
    finally:
        body.embeddings, body.encoder.layer = original


def run_layers(model: Model, layers: slice, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The output of some of an encoder's layers. The first layer takes token ids, and any other the states below."""
    with _only_layers(model, layers) as body:
        return body(**{"inputs_embeds" if layers.start else "input_ids": inputs}, attention_mask=mask).last_hidden_state


def expert_logits(model: Model, shared_layers: int, hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The active expert's logits, from the output of the shared layers."""
    with _only_layers(model, slice(shared_layers, None)):
        return model(inputs_embeds=hidden, attention_mask=mask).logits
