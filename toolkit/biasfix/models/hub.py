"""Base models: downloaded once at a pinned revision, then read with no network."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from tokenizers import Tokenizer

from biasfix.core.errors import BiasfixError, ModelError, first_line

# The commits of the models that the shipped packs use.
PINNED = {
    "google-bert/bert-base-chinese": "8f23c25b06e129b6c986331a13d8d025a92cf0ea",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "ibm-granite/granite-4.0-350m": "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
INSTRUCTION_MODEL = "ibm-granite/granite-4.0-350m"
_INDEX = "model.safetensors.index.json"

Tensors = dict[str, np.ndarray]


class Base(Struct, frozen=True):
    """A pretrained model: a hub name with its commit, or a folder."""

    name: str
    revision: str | None = None


def pinned(model: str) -> Base:
    """A folder, NAME@COMMIT, or a hub name, which is pinned to the commit that it has now."""
    if Path(model).is_dir():
        return Base(str(Path(model).resolve()))
    name, _, revision = model.partition("@")
    if not revision and name in PINNED:
        return Base(name, PINNED[name])
    import huggingface_hub

    try:
        return Base(
            name, Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision or None)).parent.name
        )
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise BiasfixError(f"{model}: neither a folder nor a model on the hub ({first_line(error)})") from error


def fetch(base: Base, name: str, *, required: bool = True) -> Path | None:
    """The local path of one file of a model, or None for an optional file that it lacks."""
    if base.revision is None:
        found = Path(base.name, name) if Path(base.name, name).is_file() else None
    else:
        found = _from_hub(base, name)
    if found is None and required:
        raise BiasfixError(f"{base.name}: no {name} there; give a model with safetensors weights and a tokenizer.json")
    return found


def _from_hub(base: Base, name: str) -> Path | None:
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(base.name, name, revision=base.revision)
    if cached is not None:  # anything but a path records that the file does not exist
        return Path(cached) if isinstance(cached, str) else None
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return Path(hub.hf_hub_download(base.name, name, revision=base.revision))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise ModelError(
            f"{base.name}: cannot download {name} ({first_line(error)}); run once with network access, "
            "or set HF_HOME to a cache that holds the model"
        ) from error


def folder(base: Base) -> Path:
    """The folder that holds a model's configuration, and whatever else has been fetched."""
    path = fetch(base, "config.json")
    assert path is not None
    return path.parent


def config(base: Base) -> dict[str, Any]:
    return json.loads((folder(base) / "config.json").read_bytes())


def weight_files(base: Base) -> list[Path]:
    if single := fetch(base, "model.safetensors", required=False):
        return [single]
    index = fetch(base, _INDEX, required=False)
    names = sorted(set(json.loads(index.read_bytes())["weight_map"].values())) if index else ["model.safetensors"]
    return [path for name in names if (path := fetch(base, name))]


def tokenizer(base: Base) -> Tokenizer:
    """The model's tokenizer, set so that a special token in a user's text stays text."""
    loaded = Tokenizer.from_file(str(fetch(base, "tokenizer.json")))
    loaded.no_padding()
    loaded.no_truncation()
    loaded.encode_special_tokens = True
    return loaded
