"""A fitted intervention, as a folder. docs/debiasing.md describes the format."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.files import atomic
from biasfix.models.hub import Base

FORMAT = 1
MANIFEST, WEIGHTS, CHECKPOINTS = "intervention.json", "intervention.safetensors", "checkpoints"
CHECKPOINT = re.compile(r"\.?[0-9a-f]{16}\.safetensors(\.\d+\.tmp)?")
_OURS = re.compile(rf"{WEIGHTS}|\..*|{CHECKPOINTS}(.(lock|{CHECKPOINT.pattern}))?")  # what a stopped run leaves


class Method(StrEnum):
    SENTENCE_DEBIAS = "sentence-debias"
    INLP = "inlp"
    LEACE = "leace"
    CDA = "cda"
    DROPOUT = "dropout"
    CONTROL = "control"


PROJECTIONS = (Method.SENTENCE_DEBIAS, Method.INLP, Method.LEACE)
Form = Literal["projection", "lora", "weights"]


class Fitted(NamedTuple):
    """What a method gives. The first of `figures` is the headline."""

    form: Form
    tensors: Mapping[str, Any]
    settings: dict[str, int | float]
    figures: dict[str, int | float]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    method: Method
    bias: str | None  # dropout is for no bias in particular
    profile: str
    base: Base
    base_sha256: str
    form: Form
    sha256: str = ""
    settings: dict[str, int | float]
    figures: dict[str, int | float]


class _Version(msgspec.Struct):
    format: int


def fingerprint(files: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one after another."""
    running = hashlib.sha256()
    for path in files:
        with path.open("rb") as content:
            hashlib.file_digest(content, lambda: running)
    return running.hexdigest()


def is_intervention(folder: Path) -> bool:
    """Also a damaged or unfinished one, which must not pass for a plain model."""
    unfinished = (folder / CHECKPOINTS).is_dir() and not (folder / "config.json").exists()
    return unfinished or (folder / MANIFEST).exists() or (folder / WEIGHTS).exists()


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work, a place whose files a new intervention would replace or hide."""
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise BiasfixError(f"-o {folder}: it holds an intervention already; --overwrite replaces it")
    elif folder.exists():
        ours = folder.is_dir() and all(_OURS.fullmatch(str(own.relative_to(folder))) for own in folder.rglob("*"))
        if not ours:
            raise BiasfixError(f"-o {folder}: something else is there; give a new or empty folder")


def spare_checkpoints(work: Path, own: str = "") -> None:
    if any(path.name != own and CHECKPOINT.fullmatch(path.name) for path in work.glob("*.safetensors")):
        raise BiasfixError(
            f"-o {work.parent}: it holds a stopped training with another corpus or other settings; "
            "give that command again, or add --overwrite"
        )


@dataclass(frozen=True)
class Intervention:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Intervention":
        again = "restore it, or run biasfix debias again"
        if missing := [name for name in (MANIFEST, WEIGHTS) if not (folder / name).is_file()]:
            raise BiasfixError(f"{folder}: unfinished, or its {missing[0]} is lost; {again}")
        content = (folder / MANIFEST).read_bytes().removeprefix(b"\xef\xbb\xbf")
        try:
            if (version := msgspec.json.decode(content, type=_Version).format) != FORMAT:
                raise BiasfixError(f"{folder}: format {version} is not known to this release; upgrade biasfix")
            manifest = msgspec.json.decode(content, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BiasfixError(f"{folder / MANIFEST}: damaged ({first_line(error)}); {again}") from error
        if fingerprint([folder / WEIGHTS]) != manifest.sha256:
            raise BiasfixError(f"{folder / WEIGHTS}: not the file that was fitted; {again}")
        return cls(folder, manifest)

    @classmethod
    def save(cls, folder: Path, manifest: Manifest, tensors: Mapping[str, Any]) -> "Intervention":
        """The manifest comes last, so that a folder with one is whole."""
        import safetensors.torch

        folder.mkdir(parents=True, exist_ok=True)
        with atomic(folder / WEIGHTS) as scratch:
            safetensors.torch.save_file(
                {name: own.detach().cpu().contiguous() for name, own in tensors.items()}, scratch
            )
        manifest = msgspec.structs.replace(manifest, sha256=fingerprint([folder / WEIGHTS]))
        with atomic(folder / MANIFEST) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        return cls(folder, manifest)

    def tensors(self) -> dict[str, Any]:
        import safetensors.torch

        return safetensors.torch.load_file(self.folder / WEIGHTS)
