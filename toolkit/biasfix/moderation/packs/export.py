"""A pack's parts as ordinary PEFT adapters."""

import os
from pathlib import Path

import safetensors.numpy

from biasfix.moderation.packs.lora import config_of
from biasfix.moderation.packs.pack import Pack


def export(pack: Pack, folder: str | os.PathLike[str]) -> None:
    for name, (part, expert) in pack.adapters.items():
        config_of(part).save_pretrained(str(Path(folder, name)))
        safetensors.numpy.save_file(pack.adapter(part, expert), Path(folder, name, "adapter_model.safetensors"))
