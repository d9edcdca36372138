"""One resumable run of gradient descent."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import safetensors.torch
import torch

from biasfix.core.files import atomic
from biasfix.core.seeds import seed_from
from biasfix.models.torch import int8, models

# Told the stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]

_LONGEST_UNSAVED = 60.0  # seconds


def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware computes it natively; emulated, it is slower than float32."""
    kind = models.device().type
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = kind == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def stored_dtype() -> torch.dtype:
    """For loading an instruction model: on a GPU it may be too large for float32."""
    return fast_dtype() if models.device().type == "cuda" else torch.float32


def autocast() -> torch.autocast:
    return torch.autocast(models.device().type, torch.bfloat16, enabled=fast_dtype() == torch.bfloat16)


def ready(model: models.Model) -> models.Model:
    """Move a PEFT model to the device, casting its frozen matrices once instead of at every step."""
    for module in model.modules():
        if isinstance(module, torch.nn.Linear) and not module.weight.requires_grad:
            module.to(fast_dtype())
    if fast_dtype() == torch.float32 and int8.available():
        int8.quantise_frozen(model)
    for name, parameter in model.named_parameters():
        if ".lora_B." in name:  # stored by column, a thin matrix's gradients come several times as fast on a CPU
            parameter.data = parameter.data.T.contiguous().T
    if models.device().type == "cuda" and model.can_generate():
        renamed = getattr(model, "activation_checkpointing_enable", None)
        (renamed or model.gradient_checkpointing_enable)({"use_reentrant": False})
    return model.to(models.device())


def batches(rows: Sequence[int], lengths: Sequence[int], size: int, epochs: int, seed: int) -> list[list[int]]:
    """Shuffled batches of rows of like length, so that little is spent on padding."""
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
    rate: float,
    seed: int,
    checkpoint: Path,
    progress: Callable[[int, int], None],
    *,
    warm_up: float = 0.06,
    decay: float = 0.01,
) -> None:
    """Train the parameters that need gradients. Continued from `checkpoint`, the result equals an unbroken run's.

    `loss` may yield a step's loss in parts, so that a large batch need not be in memory at once.
    """
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=rate, weight_decay=decay)
    done = _restore(checkpoint, parameters, optimizer) if checkpoint.exists() else 0
    saved, pause = time.monotonic(), 1.0
    model.train()
    progress(done, len(plan))
    for step in range(done, len(plan)):
        torch.manual_seed(seed_from(seed, step))
        warmth = (step + 1) / (warm_up * len(plan) + 1)
        optimizer.param_groups[0]["lr"] = rate * min(warmth, 1 - step / len(plan))
        with autocast():
            value = loss(plan[step])
        parts = iter([value] if isinstance(value, torch.Tensor) else value)
        while True:
            with autocast():
                if (part := next(parts, None)) is None:
                    break
            part.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step + 1 == len(plan) or time.monotonic() - saved > pause:
            _save(checkpoint, parameters, optimizer, step + 1)
            saved, pause = time.monotonic(), min(2 * pause, _LONGEST_UNSAVED)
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
        like = parameters[int(index)] if tensor.dim() else tensor  # in the parameter's own layout
        state.setdefault(int(index), {})[name] = torch.empty_like(like).copy_(tensor)
    for position, parameter in enumerate(parameters):
        parameter.data.copy_(state[position].pop("value"))
    optimizer.load_state_dict({**optimizer.state_dict(), "state": {i: own for i, own in state.items() if own}})
    return done
