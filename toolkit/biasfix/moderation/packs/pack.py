"""Opening, saving, exporting and downloading packs."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from biasfix.core.arguments import public_function
from biasfix.core.errors import StoredFileError, UsageError
from biasfix.core.files import StrPath, atomic, shipped
from biasfix.core.locks import exclusive
from biasfix.core.progress import log
from biasfix.core.seeds import digest
from biasfix.core.stored import json_bytes, read_versioned, write_json
from biasfix.models import hub
from biasfix.models.hub import Tensors
from biasfix.moderation.packs.manifest import (
    FORMAT,
    REWRITER,
    Adapters,
    Critic,
    Experts,
    InstructExperts,
    Manifest,
    Rewriter,
)

MANIFEST = "manifest.json"
SHARED = "shared"  # the owner of the tensors that all experts share
HEADS = "heads"
_RESTORE = "restore the file, or train the pack again"


@dataclass(frozen=True)
class Pack:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, name: StrPath) -> "Pack":
        """Open a shipped pack by name, or a folder."""
        names = sorted(path.parent.name for path in shipped("data/packs").glob(f"*/{MANIFEST}"))
        folder = shipped("data/packs") / name if name in names else Path(name)
        path = folder / MANIFEST
        if not path.is_file():
            raise StoredFileError(f"{name}: not a pack", f"pass {', '.join(names)}, or a folder from `biasfix train`")
        manifest = read_versioned(path, Manifest, kind="pack", version=FORMAT, hint=_RESTORE)
        if problem := manifest.problem():
            raise StoredFileError(f"{path}: {problem}", _RESTORE)
        return cls(folder, manifest)

    @property
    def adapters(self) -> dict[str, tuple[Adapters, int | None]]:
        """Each adapter's part and expert, by its exported name. Languages that share experts give them one name."""
        parts = self.manifest.experts
        shared = len({part.sha256 for part in parts.values()}) == 1
        adapters: dict[str, tuple[Adapters, int | None]] = {}
        for lang, part in parts.items():
            stem = lang
            if isinstance(part, InstructExperts):
                stem = "experts" if shared else next(other for other in parts if parts[other].sha256 == part.sha256)
            adapters |= {f"{stem}-{expert + 1}": (part, expert) for expert in range(part.count)}
        return adapters | ({REWRITER: (self.manifest.rewriter, None)} if self.manifest.rewriter else {})

    @property
    def experts_hash(self) -> str:
        """Packs with the same hash give the same scores."""
        return digest({lang: (part.sha256, part.calibration) for lang, part in self.manifest.experts.items()})

    @property
    def rewriter(self) -> Rewriter:
        if self.manifest.rewriter is None:
            raise UsageError(f"{self.folder}: the pack has no rewriter", "train it on rows that have a `rewrite`")
        return self.manifest.rewriter

    @cached_property
    def critics(self) -> dict[str, Critic]:
        """By language. Where the pack has none of its own, it uses the shipped one."""
        return (Pack.open("default").manifest.critics or {}) | (self.manifest.critics or {})

    @property
    def similarity(self) -> hub.Base:
        """The model with which `score` compares meanings."""
        return self.rewriter.similarity or hub.pinned(hub.SIMILARITY_MODEL)

    @property
    def bases(self) -> list[hub.Base]:
        """Every pretrained model that a command needs with this pack."""
        bases = [part.base for part in self.manifest.parts.values()]
        if rewriter := self.manifest.rewriter:
            bases += [critic.base for lang, critic in self.critics.items() if lang in rewriter.languages]
            bases.append(self.similarity)
        return list(dict.fromkeys(bases))

    def save(self) -> None:
        write_json(self.folder / MANIFEST, self.manifest)

    def saved_as(self, manifest: Manifest) -> "Pack":
        """Save the pack with another manifest, and delete the weights that only the old one names."""
        pack = Pack(self.folder, manifest)
        pack.save()
        old, new = ({part.weights for part in each.parts.values()} for each in (self.manifest, manifest))
        for name in old - new:
            (self.folder / name).unlink(missing_ok=True)
        return pack

    def export(self, folder: StrPath) -> None:
        """Write each expert, and the rewriter, as an ordinary PEFT adapter under `folder`."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        with exclusive(folder), ExitStack() as files:  # no file takes its name until all are written
            for name, (part, expert) in self.adapters.items():
                config = json_bytes({"peft_type": "LORA", "bias": "none", **part.lora_settings})
                weights = safetensors.numpy.save(self.adapter(part, expert))
                Path(folder, name).mkdir(exist_ok=True)
                for file, content in (("adapter_config.json", config), ("adapter_model.safetensors", weights)):
                    files.enter_context(atomic(Path(folder, name, file))).write_bytes(content)

    def verified(self, part: Adapters) -> bytes:
        """The content of a part's weights file, checked against the manifest."""
        path = self.folder / part.weights
        if not path.is_file():  # shipped packs store a file that they share only once; its name holds its hash
            path = next(shipped("data/packs").glob(f"*/{part.weights}"), path)
        if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != part.sha256:
            raise StoredFileError(f"{path}: missing or damaged", _RESTORE)
        return content

    def tensors(self, part: Adapters, *owners: str) -> Tensors:
        named = ((name.partition("/"), tensor) for name, tensor in safetensors.numpy.load(self.verified(part)).items())
        return {name: tensor.astype(np.float32) for (owner, _, name), tensor in named if owner in owners}

    def adapter(self, part: Adapters, expert: int | None = None) -> Tensors:
        """One whole adapter under PEFT's names: what the experts share, plus this expert's own."""
        tensors = self.tensors(part, SHARED, str(expert))
        if isinstance(part, Experts) and part.calibration:  # an encoder's calibration goes into its weights
            scale, shift = part.calibration
            for name in filter(is_output_layer, tensors):
                tensors[name][0] = tensors[name][0] * scale + (shift if name.endswith(".bias") else 0)
        return tensors


def is_output_layer(name: str) -> bool:
    return ".classifier." in name and ".dense." not in name


def save_weights(folder: Path, stem: str, owners: dict[str, Tensors]) -> tuple[str, str]:
    """Store tensors by owner, in float16. The name holds the hash, so retraining never breaks the old manifest."""
    flat = {f"{owner}/{name}": tensor for owner, tensors in owners.items() for name, tensor in tensors.items()}
    content = safetensors.numpy.save({name: tensor.astype(np.float16) for name, tensor in flat.items()})
    sha256 = hashlib.sha256(content).hexdigest()
    name = f"{stem}-{sha256[:8]}.safetensors"
    with atomic(folder / name) as scratch:
        scratch.write_bytes(content)
    return name, sha256


@public_function
def download(pack: StrPath = "default") -> dict[str, Path]:
    """Download every model that a pack needs, so that all later runs work offline. Return each model's folder."""
    folders = {}
    for base in Pack.open(pack).bases:
        size = sum(path.stat().st_size for path in hub.fetch_all(base))
        log.info("%s: ready, %d MB", base.name, size // 1_000_000)
        folders[base.name] = hub.folder(base)
    return folders
