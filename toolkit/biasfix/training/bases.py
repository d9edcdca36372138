"""The pretrained models that a new pack stands on, each at a fixed commit."""

from pathlib import Path

from biasfix.errors import BiasfixError, first_line
from biasfix.packs.manifest import REWRITER, Base

DEFAULT_BASES = {
    "zh": Base("google-bert/bert-base-chinese", "8f23c25b06e129b6c986331a13d8d025a92cf0ea"),
    "en": Base("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"),
    REWRITER: Base("ibm-granite/granite-4.0-350m", "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"),
}
SIMILARITY = Base(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)


def pinned(model: str) -> Base:
    """A folder, NAME@COMMIT, or a hub name, which is pinned to the commit that it has now."""
    if Path(model).is_dir():
        return Base(str(Path(model).resolve()))
    name, _, revision = model.partition("@")
    if not revision and (known := [base for base in DEFAULT_BASES.values() if base.name == name]):
        return known[0]
    import huggingface_hub

    try:
        return Base(
            name, Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision or None)).parent.name
        )
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise BiasfixError(f"{model}: neither a folder nor a model on the hub ({first_line(error)})") from error
