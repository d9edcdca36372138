"""Frozen matrices in int8, forwards and backwards, for x86 CPUs that lack bfloat16.

They are most of a step, and run some 1.6 times as fast this way. Rows are quantised as in the int8 engine;
the adapters stay float32.
"""

import platform
from functools import partial
from typing import Any

import torch

from biasfix.models.quantization import BLOCK, WEIGHT_RANGE, hadamard
from biasfix.models.torch import models


def _rotated(matrix: torch.Tensor) -> torch.Tensor:
    return (matrix.reshape(-1, BLOCK) @ torch.from_numpy(hadamard())).reshape(matrix.shape)


def _steps(matrix: torch.Tensor, levels: int) -> torch.Tensor:
    return torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True)).clamp_min(1e-20) / levels


class _Product:
    """x @ weight.T + bias"""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        weight, self._bias = _rotated(weight), bias
        steps = _steps(weight, WEIGHT_RANGE)
        self._packed = torch.ops.onednn.qlinear_prepack((weight / steps).round().to(torch.int8), None)
        self._steps, self._zeros = steps.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        rows = _rotated(x.reshape(-1, x.shape[-1]))
        steps = _steps(rows, 127)
        whole = rows.div_(steps).add_(128.5).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, self._packed, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        y = y.mul_(steps) if self._bias is None else torch.addcmul(self._bias, y, steps, out=y)
        return y.resize_(*x.shape[:-1], y.shape[1])  # not a view, which PEFT could not add to in place


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, ahead: _Product, back: _Product) -> torch.Tensor:
        context.back = back
        return ahead(x)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.back(gradient), None, None


def _forward(ahead: _Product, back: _Product, x: torch.Tensor) -> torch.Tensor:
    return _Linear.apply(x, ahead, back)


def available() -> bool:
    if models.device().type != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    try:  # torch does not promise these operators, so they are tried first
        return torch.allclose(_Product(torch.eye(BLOCK))(torch.eye(BLOCK)), torch.eye(BLOCK), atol=0.01)
    except (AttributeError, RuntimeError):
        return False


def quantise_frozen(model: models.Model) -> None:
    for module in model.modules():
        frozen = isinstance(module, torch.nn.Linear) and not module.weight.requires_grad
        if frozen and not any(size % BLOCK for size in module.weight.shape):
            module.forward = partial(_forward, _Product(module.weight, module.bias), _Product(module.weight.T))
