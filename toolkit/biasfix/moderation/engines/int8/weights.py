"""A base model's tensors with an adapter merged in, read one at a time."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base, Tensors


def _canonical_name(name: str) -> str:
    """A tensor's name without the wrappers' prefixes, and with gamma and beta as weight and bias."""
    name = name.removeprefix("base_model.model.").replace(".gamma", ".weight").replace(".beta", ".bias")
    head, _, rest = name.partition(".")
    return rest if head in ("bert", "roberta", "model") else name


class Weights:
    def __init__(self, base: Base, adapter: Tensors | None = None, scale: float = 1.0) -> None:
        import ml_dtypes  # noqa: F401  (it adds bfloat16 to numpy, and is too slow to import on a warm start)

        self._base, self._scale = base, scale
        self._adapter = {_canonical_name(name): tensor for name, tensor in (adapter or {}).items()}
        self._locations: dict[str, tuple[Path, str]] = {}
        for path in hub.weight_files(base):
            with safe_open(path, "np") as stored:
                self._locations |= {_canonical_name(name): (path, name) for name in stored.keys()}  # noqa: SIM118

    def __contains__(self, name: str) -> bool:
        return name in self._adapter or name in self._locations

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._adapter:
            return self._adapter[name]
        if name not in self._locations:
            raise ModelError(f"{self._base.name}: no tensor {name}, which int8 needs", "use --precision float32")
        path, stored_name = self._locations[name]
        with safe_open(path, "np") as stored:
            tensor = stored.get_tensor(stored_name).astype(np.float32, copy=False)
        module = name.removesuffix(".weight")
        if f"{module}.lora_A.weight" in self._adapter:
            change = self._adapter[f"{module}.lora_B.weight"] @ self._adapter[f"{module}.lora_A.weight"]
            return tensor + self._scale * change
        return tensor

    def affine(self, module: str) -> tuple[np.ndarray, np.ndarray | None]:
        has_bias = f"{module}.bias" in self
        return self[f"{module}.weight"], self[f"{module}.bias"] if has_bias else None
