"""What is known of a causal model without its weights."""

import json

import transformers

from biasfix.core.errors import BiasfixError
from biasfix.models import hub
from biasfix.models.hub import Base


class Vocabulary:
    def __init__(self, base: Base) -> None:
        config = hub.config(base)
        kinds = config.get("architectures") or []
        if kinds and not any(kind.endswith(("CausalLM", "LMHeadModel")) for kind in kinds):
            raise BiasfixError(
                f"{base.name}: a {kinds[0]} is not a causal model; give one such as openai-community/gpt2"
            )
        hub.fetch(base, "tokenizer.json")
        hub.fetch(base, "tokenizer_config.json", required=False)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(hub.folder(base))
        self.limit: int | None = config.get("max_position_embeddings") or config.get("n_positions")
        path = hub.fetch(base, "generation_config.json", required=False)
        stops = (json.loads(path.read_bytes()) if path else config).get("eos_token_id")
        found = [self.tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])]
        self.stops: set[int] = {token for token in found if token is not None}
        if not self.stops:
            raise BiasfixError(f"{base.name}: it has no token that ends a text; give another model")
        if self.tokenizer.pad_token_id is None:
            self.tokenizer.pad_token_id = min(self.stops)
        self.padding: int = self.tokenizer.pad_token_id
