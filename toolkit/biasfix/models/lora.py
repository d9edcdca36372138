"""The settings of a LoRA adapter, as PEFT names them. This module needs no torch."""

from typing import Any

from biasfix.models.hub import Base


def lora_settings(
    base: Base, task: str, rank: int, alpha: int, targets: list[str], layers: list[int]
) -> dict[str, Any]:
    """The arguments of `peft.LoraConfig`. `task` is SEQ_CLS or CAUSAL_LM."""
    return {
        "task_type": task,
        "base_model_name_or_path": base.name,
        "revision": base.revision,
        "r": rank,
        "lora_alpha": alpha,
        "target_modules": targets,
        "layers_to_transform": layers,
        "modules_to_save": ["classifier", "pooler"] if task == "SEQ_CLS" else None,
    }
