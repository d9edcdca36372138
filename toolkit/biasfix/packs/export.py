"""A pack's parts as ordinary PEFT adapters."""

import os
from pathlib import Path

import safetensors.numpy

from biasfix.engines import models
from biasfix.packs.manifest import Adapters
from biasfix.packs.pack import Pack


def export(pack: Pack, folder: str | os.PathLike[str]) -> None:
    adapters: dict[str, tuple[Adapters, int | None]] = {
        f"{lang}-{expert + 1}": (experts, expert)
        for lang, experts in pack.manifest.experts.items()
        for expert in range(experts.count)
    }
    if pack.manifest.rewriter:
        adapters["rewriter"] = pack.manifest.rewriter, None
    for name, (part, expert) in adapters.items():
        models.config_of(part).save_pretrained(str(Path(folder, name)))
        safetensors.numpy.save_file(pack.adapter(part, expert), Path(folder, name, "adapter_model.safetensors"))
