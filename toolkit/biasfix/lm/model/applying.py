"""Putting an intervention into any transformers model, whatever its head."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from biasfix.core.errors import BiasfixError
from biasfix.lm.model.intervention import Intervention

Model = Any
Tensors = dict[str, torch.Tensor]
Change = Callable[[torch.Tensor], torch.Tensor]


def body_of(model: Model) -> Model:
    """The module that gives the final hidden states. OPT's and BART's heads call the decoder inside it directly."""
    return getattr(model.base_model, "decoder", model.base_model)


@dataclass(frozen=True, eq=False)
class OnStates:
    """A forward hook that changes a body's final hidden states."""

    change: Change

    def __call__(self, body: Model, given: Any, output: Any) -> Any:
        states = self.change(output[0])
        if isinstance(output, tuple):
            return (states, *output[1:])
        output.last_hidden_state = states
        if getattr(output, "hidden_states", None):
            output.hidden_states = (*output.hidden_states[:-1], states)
        return output


@dataclass(frozen=True, eq=False)
class Projection:
    """h - (h - mean) right left^T, which is the form of SentenceDebias, INLP and LEACE alike."""

    left: torch.Tensor
    right: torch.Tensor
    mean: torch.Tensor

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        left, right, mean = (own.to(states.device, torch.float32) for own in (self.left, self.right, self.mean))
        with torch.autocast(states.device.type, enabled=False):
            return (states.float() - (states.float() - mean) @ right @ left.T).to(states.dtype)

    def before(self, module: Model, given: tuple[Any, ...]) -> tuple[Any, ...]:
        return (self(given[0]), *given[1:])


def with_lora(model: Model, rank: int, targets: list[str]) -> Model:
    """Adapts the body in place, so that the adapter fits under any head. Gives PEFT's wrapper of the body."""
    import peft
    from transformers.pytorch_utils import Conv1D

    config = peft.LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="|".join(map(re.escape, targets)),
        fan_in_fan_out=isinstance(model.base_model.get_submodule(targets[0]), Conv1D),
    )
    return peft.get_peft_model(model.base_model, config)


def weights_of(model: Model) -> dict[str, torch.nn.Parameter]:
    """Each parameter once, under a name that is the same whatever the head."""
    body = {f"body.{name}": own for name, own in model.base_model.named_parameters()}
    inside = set(map(id, body.values()))
    return body | {f"head.{name}": own for name, own in model.named_parameters() if id(own) not in inside}


def compose(model: Model, intervention: Intervention, language_head: bool) -> None:
    tensors, manifest = intervention.tensors(), intervention.manifest
    try:
        if manifest.form == "projection":
            _project(model, Projection(**tensors))
        elif manifest.form == "lora":
            _merge(model, tensors)
        else:
            own = weights_of(model)
            for name, tensor in tensors.items():
                if language_head or name.startswith("body."):
                    own[name].data.copy_(tensor)
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise BiasfixError(
            f"{intervention.folder}: its weights do not fit {manifest.base.name}; run biasfix debias again"
        ) from error


def _project(model: Model, projection: Projection) -> None:
    body = body_of(model)
    body.register_forward_hook(OnStates(projection))
    if getattr(body, "pooler", None) is not None:  # it runs inside the body, before the hook above
        body.pooler.register_forward_pre_hook(projection.before)


def _merge(model: Model, tensors: Tensors) -> None:
    import peft

    down = {name: tensor for name, tensor in tensors.items() if name.endswith(".lora_A.weight")}
    targets = [name.removeprefix("base_model.model.").removesuffix(".lora_A.weight") for name in down]
    adapted = with_lora(model, len(next(iter(down.values()))), targets)
    if peft.set_peft_model_state_dict(adapted, tensors).unexpected_keys:
        raise KeyError("an adapter's weight has no place")
    adapted.merge_and_unload()
    model.requires_grad_(True)
