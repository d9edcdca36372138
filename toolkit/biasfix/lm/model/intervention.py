"""An intervention: the folder that holds a fitted debiasing method. docs/debiasing.md describes the format."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from biasfix.core.errors import OutputError, StoredFileError
from biasfix.core.files import atomic
from biasfix.core.locks import CHECKPOINTS
from biasfix.core.stored import json_bytes, read_versioned
from biasfix.models.hub import Base

FORMAT = 1
MANIFEST = "intervention.json"
WEIGHTS = "intervention.safetensors"
CHECKPOINT = re.compile(r"\.?[0-9a-f]{16}\.safetensors(\.\d+\.tmp)?")
_LEFT_BY_STOPPED_RUN = re.compile(rf"{WEIGHTS}|\..*|{CHECKPOINTS}(.(lock|{CHECKPOINT.pattern}))?")


class Method(StrEnum):
    SENTENCE_DEBIAS = "sentence-debias"
    INLP = "inlp"
    LEACE = "leace"
    CDA = "cda"
    DROPOUT = "dropout"
    CONTROL = "control"


PROJECTIONS = (Method.SENTENCE_DEBIAS, Method.INLP, Method.LEACE)
Form = Literal["projection", "lora", "weights"]


class FitResult(NamedTuple):
    """What a method returns. The first of `figures` is the main score."""

    form: Form
    tensors: Mapping[str, Any]
    settings: dict[str, int | float]
    figures: dict[str, int | float]


class InterventionManifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    method: Method
    bias: str | None  # None for dropout, which targets no particular bias
    profile: str
    base: Base
    base_sha256: str
    form: Form
    sha256: str = ""
    settings: dict[str, int | float]
    figures: dict[str, int | float]


def fingerprint(files: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one file after another."""
    running = hashlib.sha256()
    for path in files:
        with path.open("rb") as content:
            hashlib.file_digest(content, lambda: running)
    return running.hexdigest()


def is_intervention(folder: Path) -> bool:
    """This is also true of a damaged or unfinished one, so that it is never taken for a plain model."""
    unfinished = (folder / CHECKPOINTS).is_dir() and not (folder / "config.json").exists()
    return unfinished or (folder / MANIFEST).exists() or (folder / WEIGHTS).exists()


def check_output_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder whose files a new intervention would replace or hide."""
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise OutputError(f"-o {folder}: it holds an intervention already", "pass --overwrite to replace it")
    elif folder.exists():
        names = (str(path.relative_to(folder)) for path in folder.rglob("*"))
        if not folder.is_dir() or not all(map(_LEFT_BY_STOPPED_RUN.fullmatch, names)):
            raise OutputError(f"-o {folder}: something else is there", "pass a new or empty folder")


def refuse_other_checkpoints(checkpoints: Path, expected: str = "") -> None:
    if any(path.name != expected and CHECKPOINT.fullmatch(path.name) for path in checkpoints.glob("*.safetensors")):
        message = f"-o {checkpoints.parent}: it holds a stopped training with another corpus or other settings"
        raise OutputError(message, "run that command again, or add --overwrite")


@dataclass(frozen=True)
class Intervention:
    folder: Path
    manifest: InterventionManifest

    @classmethod
    def open(cls, folder: Path) -> "Intervention":
        hint = "restore it, or run biasfix debias again"
        if missing := [name for name in (MANIFEST, WEIGHTS) if not (folder / name).is_file()]:
            raise StoredFileError(f"{folder}: unfinished, or its {missing[0]} is lost", hint)
        path = folder / MANIFEST
        manifest = read_versioned(path, InterventionManifest, kind="intervention", version=FORMAT, hint=hint)
        if fingerprint([folder / WEIGHTS]) != manifest.sha256:
            raise StoredFileError(f"{folder / WEIGHTS}: not the file that was fitted", hint)
        return cls(folder, manifest)

    @classmethod
    def save(cls, folder: Path, manifest: InterventionManifest, tensors: Mapping[str, Any]) -> "Intervention":
        """The manifest takes its name last, so a folder that has one is complete."""
        from safetensors.torch import save_file

        # Both files are whole before either is renamed, so a full disk leaves an earlier intervention as it was.
        with atomic(folder / MANIFEST) as manifest_scratch, atomic(folder / WEIGHTS) as scratch:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, scratch)
            manifest = msgspec.structs.replace(manifest, sha256=fingerprint([scratch]))
            manifest_scratch.write_bytes(json_bytes(manifest))
        return cls(folder, manifest)

    def tensors(self) -> dict[str, Any]:
        from safetensors.torch import load_file

        return load_file(self.folder / WEIGHTS)
