"""One resumable run of gradient descent."""

import os
import random
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import safetensors.torch
import torch

from biasfix.core.files import atomic
from biasfix.core.seeds import seed_from
from biasfix.models.torch import models

_LARGE_MODEL = 10**9  # parameters; above this, a GPU recomputes activations to save memory
_MAX_SAVE_INTERVAL = 60.0  # seconds; the interval starts at one second and doubles

# In bfloat16, oneDNN keeps a kernel for each shape of batch. Its default of 1,024 kernels takes several GB.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")


def fast_dtype() -> torch.dtype:
    """bfloat16 if the hardware has it, or else float32. Emulated bfloat16 is slower than float32."""
    kind = models.device().type
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = kind == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def load_precision() -> str:
    """The precision to load an instruction model in. On a GPU, it may be too large for float32."""
    return "bfloat16" if models.device().type == "cuda" and fast_dtype() == torch.bfloat16 else "float32"


def autocast() -> torch.autocast:
    return torch.autocast(models.device().type, torch.bfloat16, enabled=fast_dtype() == torch.bfloat16)


def prepare(model: models.Model) -> models.Model:
    """Move a PEFT model to the device, casting its frozen matrices once instead of at every step."""
    for module in model.modules():
        if isinstance(module, torch.nn.Linear) and not module.weight.requires_grad:
            module.to(fast_dtype())
    for name, parameter in model.named_parameters():
        if ".lora_B." in name:  # on a CPU, a thin matrix's gradient is several times faster in column order
            parameter.data = parameter.data.T.contiguous().T
    if models.device().type == "cuda" and model.can_generate() and model.num_parameters() > _LARGE_MODEL:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    return model.to(models.device())


def batches(rows: Sequence[int], lengths: Sequence[int], size: int, epochs: int, seed: int) -> list[list[int]]:
    """Shuffled batches of rows of similar length, so that little time is spent on padding."""
    rng = random.Random(seed)
    plan: list[list[int]] = []
    for _ in range(epochs):
        order = sorted(rows, key=lambda row: lengths[row] * rng.uniform(0.95, 1.05))
        epoch = [order[start : start + size] for start in range(0, len(order), size)]
        plan += rng.sample(epoch, len(epoch))
    return plan


def fit(
    model: models.Model,
    plan: list[list[int]],
    loss: Callable[[list[int]], torch.Tensor | Iterable[torch.Tensor]],
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    progress: Callable[[int, int], None],
    *,
    warm_up: float = 0.06,
    weight_decay: float = 0.01,
) -> None:
    """Train the parameters that need gradients. A run that resumes from `checkpoint` gives the same result.

    `plan` holds each step's batch. The learning rate rises for the `warm_up` share of the steps, and then falls to 0.
    `loss` may yield a step's loss in parts, so that a large batch need not be in memory at once.
    """
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=learning_rate, weight_decay=weight_decay)
    done = _restore(checkpoint, parameters, optimizer) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    save_interval = 1.0
    model.train()
    progress(done, len(plan))
    for step in range(done, len(plan)):
        torch.manual_seed(seed_from(seed, step))
        ramp = (step + 1) / (warm_up * len(plan) + 1)
        optimizer.param_groups[0]["lr"] = learning_rate * min(ramp, 1 - step / len(plan))
        with autocast():
            value = loss(plan[step])
        parts = iter([value] if isinstance(value, torch.Tensor) else value)
        while True:  # each part is computed under autocast, but its backward pass must run outside it
            with autocast():
                if (part := next(parts, None)) is None:
                    break
            part.backward()
        torch.nn.utils.clip_grad_norm_(parameters, max_norm=1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step + 1 == len(plan) or time.monotonic() - saved_at > save_interval:
            _save(checkpoint, parameters, optimizer, step + 1)
            saved_at = time.monotonic()
            save_interval = min(2 * save_interval, _MAX_SAVE_INTERVAL)
        progress(step + 1, len(plan))
    model.eval()


def _save(path: Path, parameters: list[torch.Tensor], optimizer: torch.optim.Optimizer, done: int) -> None:
    tensors = {"done": torch.tensor(done)}
    for index, parameter in enumerate(parameters):
        state = {"value": parameter.detach(), **optimizer.state[parameter]}
        tensors |= {f"{index}/{name}": tensor.cpu().contiguous() for name, tensor in state.items()}
    with atomic(path) as scratch:
        safetensors.torch.save_file(tensors, scratch)


def _restore(path: Path, parameters: list[torch.Tensor], optimizer: torch.optim.Optimizer) -> int:
    tensors = safetensors.torch.load(path.read_bytes())
    done = int(tensors.pop("done"))
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        index, name = key.split("/")
        layout = parameters[int(index)] if tensor.dim() else tensor  # `prepare` stores some matrices by column
        state.setdefault(int(index), {})[name] = torch.empty_like(layout).copy_(tensor)
    for position, parameter in enumerate(parameters):
        parameter.data.copy_(state[position].pop("value"))
    moments = {position: values for position, values in state.items() if values}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return done
