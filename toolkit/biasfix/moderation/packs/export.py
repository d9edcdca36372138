"""A pack's parts as ordinary PEFT adapters."""

from pathlib import Path

import safetensors.numpy

from biasfix.core.files import StrPath
from biasfix.core.stored import write_json
from biasfix.moderation.packs.pack import Pack


def export(pack: Pack, folder: StrPath) -> None:
    for name, (part, expert) in pack.adapters.items():
        target = Path(folder, name)
        target.mkdir(parents=True, exist_ok=True)
        write_json(target / "adapter_config.json", {"peft_type": "LORA", "bias": "none", **part.lora_settings})
        safetensors.numpy.save_file(pack.adapter(part, expert), target / "adapter_model.safetensors")
