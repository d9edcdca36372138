"""The pretrained models that a new pack stands on, each at a fixed commit."""

from biasfix.packs.manifest import Base

REWRITER = "rewriter"
DEFAULT_BASES = {
    "zh": Base("google-bert/bert-base-chinese", "8f23c25b06e129b6c986331a13d8d025a92cf0ea"),
    "en": Base("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"),
    REWRITER: Base("ibm-granite/granite-4.0-350m", "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"),
}
SIMILARITY = Base(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
