"""Applying an intervention to any transformers model, whatever its head."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import peft
import torch
from transformers.pytorch_utils import Conv1D

from biasfix.core.errors import StoredFileError
from biasfix.core.progress import log
from biasfix.lm.model.intervention import Intervention, InterventionManifest, fingerprint
from biasfix.models.hub import Base
from biasfix.models.torch.models import Model


def body_of(model: Model) -> Model:
    """The module that returns the final hidden states. OPT's and BART's heads call the decoder inside it directly."""
    return getattr(model.base_model, "decoder", model.base_model)


@dataclass(frozen=True, eq=False)
class FinalStatesHook:
    """A forward hook that changes a body's final hidden states."""

    change: Callable[[torch.Tensor], torch.Tensor]

    def __call__(self, body: Model, inputs: Any, output: Any) -> Any:
        states = self.change(output[0])
        if isinstance(output, tuple):
            return (states, *output[1:])
        output.last_hidden_state = states
        if getattr(output, "hidden_states", None):
            output.hidden_states = (*output.hidden_states[:-1], states)
        return output


@dataclass(frozen=True, eq=False)
class Projection:
    """Maps h to h - (h - mean) right left^T. SentenceDebias, INLP and LEACE all have this form."""

    left: torch.Tensor
    right: torch.Tensor
    mean: torch.Tensor

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        left, right, mean = (part.to(states.device, torch.float32) for part in (self.left, self.right, self.mean))
        with torch.autocast(states.device.type, enabled=False):
            return (states.float() - (states.float() - mean) @ right @ left.T).to(states.dtype)

    def pre_hook(self, module: Model, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        return (self(inputs[0]), *inputs[1:])


def add_lora(model: Model, rank: int, targets: list[str]) -> Model:
    """Adapt the body in place, so that the adapter fits under any head. Returns PEFT's wrapper of the body."""
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="|".join(map(re.escape, targets)),
        fan_in_fan_out=isinstance(model.base_model.get_submodule(targets[0]), Conv1D),
    )
    return peft.get_peft_model(model.base_model, config)


def named_weights(model: Model) -> dict[str, torch.nn.Parameter]:
    """Each parameter once, under a name that is the same whatever the head."""
    body = {f"body.{name}": weight for name, weight in model.base_model.named_parameters()}
    body_ids = set(map(id, body.values()))
    return body | {f"head.{name}": weight for name, weight in model.named_parameters() if id(weight) not in body_ids}


def apply_intervention(model: Model, intervention: Intervention, has_language_head: bool) -> None:
    tensors = intervention.tensors()
    try:
        if intervention.manifest.form == "projection":
            _add_projection(body_of(model), Projection(**tensors))
            model.save_pretrained = partial(_save_with_projection, model, intervention.manifest, tensors)
        elif intervention.manifest.form == "lora":
            _merge_lora(model, tensors)
        else:
            weights = named_weights(model)
            for name, tensor in tensors.items():
                if has_language_head or name.startswith("body."):
                    weights[name].data.copy_(tensor)
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        message = f"{intervention.folder}: its weights do not fit {intervention.manifest.base.name}"
        raise StoredFileError(message, "run biasfix debias again") from error


def _add_projection(body: Model, projection: Projection) -> None:
    body.register_forward_hook(FinalStatesHook(projection))
    if getattr(body, "pooler", None) is not None:  # the pooler runs inside the body, before the hook above
        body.pooler.register_forward_pre_hook(projection.pre_hook)


def _save_with_projection(
    model: Model, manifest: InterventionManifest, tensors: dict[str, torch.Tensor], /, *values: Any, **options: Any
) -> None:
    """transformers saves no hooks, so the saved folder is also made an intervention whose base is itself."""
    type(model).save_pretrained(model, *values, **options)
    folder = Path(values[0] if values else options["save_directory"]).resolve()
    if options.get("is_main_process", True) and (weights := sorted(folder.glob("model*.safetensors"))):
        saved = msgspec.structs.replace(manifest, base=Base(str(folder)), base_sha256=fingerprint(weights))
        Intervention.save(folder, saved, tensors)
        log.warning("%s: open it with biasfix.load_model, since from_pretrained leaves out its projection", folder)


def _merge_lora(model: Model, tensors: dict[str, torch.Tensor]) -> None:
    a_names = [name for name in tensors if name.endswith(".lora_A.weight")]
    targets = [name.removeprefix("base_model.model.").removesuffix(".lora_A.weight") for name in a_names]
    adapted = add_lora(model, rank=len(tensors[a_names[0]]), targets=targets)
    if peft.set_peft_model_state_dict(adapted, tensors).unexpected_keys:
        raise KeyError("the model has no place for one of the adapter's weights")
    adapted.merge_and_unload()
    model.requires_grad_(True)
