"""Pretrained models: downloaded once at a pinned commit, then read with no network."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from tokenizers import Tokenizer

from biasfix.core.errors import ModelError, first_line
from biasfix.models.download import download_file

# The commits of the models that the shipped packs use.
PINNED = {
    "google-bert/bert-base-chinese": "8f23c25b06e129b6c986331a13d8d025a92cf0ea",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "ibm-granite/granite-4.0-350m": "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
# Their large files, by the start of the commit. A cache with no links, as on Windows, does not record checksums.
_SHA256 = {
    "8f23c25b/model.safetensors": "3404a1ffd8da507042e8161013ba2a4fc49858b4e3f8fbf5ce5724f94883aec3",
    "e2da8e2f/model.safetensors": "5bde1d28afb363d0103324efeb5afc8b2b397fe5e04beabb9b1ef355255ade81",
    "bd8a1497/model.safetensors": "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc",
    "e8f8c211/model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
    "e8f8c211/tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
}
INSTRUCTION_MODEL = "ibm-granite/granite-4.0-350m"
SIMILARITY_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"  # for `score` alone

# What transformers reads beside the weights. Without tokenizer_config.json, it would silently use other settings.
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_SMALL_FILES = ("config.json", *_TOKENIZER_FILES, "generation_config.json", "chat_template.jinja")

T = TypeVar("T")
Tensors = dict[str, np.ndarray]


class Base(Struct, frozen=True):
    """A pretrained model: a hub name with its commit, or a folder."""

    name: str
    revision: str | None = None


def pinned(model: str) -> Base:
    """Resolve a folder, NAME@COMMIT, or a hub name. A bare name takes the commit in the cache, or else the latest."""
    if Path(model).is_dir():
        return Base(str(Path(model).resolve()))
    name, _, revision = model.partition("@")
    if not revision and name in PINNED:
        return Base(name, PINNED[name])
    if not (path := download_file(name, revision or None, "config.json")):
        raise ModelError(f"{model}: neither a folder nor a model on the hub", "check the path or the name")
    return Base(name, path.parent.name)


def fetch(base: Base, name: str, *, required: bool = True) -> Path | None:
    """The local path of one file of a model, or None for an optional file that it lacks."""
    sha256 = _SHA256.get(f"{base.revision!s:.8}/{name}")
    path = Path(base.name, name) if base.revision is None else download_file(base.name, base.revision, name, sha256)
    if path and path.is_file():
        return path
    if required:
        raise ModelError(f"{base.name}: no {name} there", "pass a model with safetensors weights and a tokenizer.json")
    return None


def fetch_all(base: Base) -> list[Path]:
    """Every file of a model that any command reads."""
    small_files = [path for name in _SMALL_FILES if (path := fetch(base, name, required=False))]
    return small_files + weight_files(base)


def folder(base: Base) -> Path:
    """The folder that holds a model's configuration, and whatever else has been fetched."""
    path = fetch(base, "config.json")
    assert path is not None
    return path.parent


def config(base: Base) -> dict[str, Any]:
    return parsed(folder(base) / "config.json", json.loads)


def parsed(path: Path | None, parse: Callable[[bytes], T]) -> T:
    """Read one of a model's JSON files. The small ones have no checksum, but lost bytes leave them invalid."""
    assert path is not None
    try:
        return parse(path.read_bytes())
    except ValueError as error:
        hint = "replace it; one in the hub's cache is downloaded again if you delete it"
        raise ModelError(f"{path.resolve()}: damaged, or not valid ({first_line(error)})", hint) from error


def weight_files(base: Base) -> list[Path]:
    if single := fetch(base, "model.safetensors", required=False):
        return [single]
    index = fetch(base, "model.safetensors.index.json", required=False)
    names = sorted(set(parsed(index, json.loads)["weight_map"].values())) if index else ["model.safetensors"]
    return [path for name in names if (path := fetch(base, name))]


def tokenizer(base: Base) -> Tokenizer:
    """The model's tokenizer, set so that a special token in a user's text stays text."""
    loaded = parsed(fetch(base, "tokenizer.json"), Tokenizer.from_buffer)
    loaded.no_padding()
    loaded.no_truncation()
    loaded.encode_special_tokens = True
    return loaded
