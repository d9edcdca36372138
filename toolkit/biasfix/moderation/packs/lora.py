"""A pack's part as a PEFT configuration. It needs the `torch` extra."""

import peft

from biasfix.models.torch.models import lora_config
from biasfix.moderation.packs.manifest import Adapters, InstructExperts, Rewriter


def config_of(part: Adapters) -> peft.LoraConfig:
    task = "CAUSAL_LM" if isinstance(part, InstructExperts | Rewriter) else "SEQ_CLS"
    return lora_config(part.base, task, part.rank, part.alpha, part.targets, part.layers)
