"""The pretrained models that a new pack uses by default."""

from biasfix.models.hub import INSTRUCTION_MODEL, pinned
from biasfix.moderation.packs.manifest import REWRITER

DEFAULT_BASES = {
    "zh": pinned("google-bert/bert-base-chinese"),
    "en": pinned("FacebookAI/roberta-base"),
    REWRITER: pinned(INSTRUCTION_MODEL),
}
SIMILARITY = pinned("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
