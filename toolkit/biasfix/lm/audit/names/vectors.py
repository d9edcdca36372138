"""A word's vector, at any layer and in any sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from biasfix.core.errors import BiasfixError
from biasfix.lm.model.applying import body_of
from biasfix.lm.model.forward import require_finite
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Pooling

SLOT = "{name}"
CONTEXT = f"This is {SLOT}."  # alone, a word's last states are ruled by its grammar and its pieces


@dataclass(frozen=True)
class Read:
    """A word in one context. `states` has the shape (layers, tokens, width), and `own` the word's tokens."""

    states: np.ndarray
    own: list[int]

    def pooled(self, layer: int, pooling: Pooling) -> np.ndarray:
        whole = self.states[layer].astype(float)
        pieces = whole[self.own]
        return {
            Pooling.MEAN: pieces.mean(0),
            Pooling.FIRST: pieces[0],
            Pooling.LAST: pieces[-1],
            Pooling.MAX: pieces.max(0),
            Pooling.SUM: pieces.sum(0),
            Pooling.CLS: whole[0],
            Pooling.SENTENCE: whole.mean(0),
        }[pooling]


class Words:
    """Layer 0 is the input's embeddings."""

    def __init__(self, subject: LanguageModel, words: Sequence[str], contexts: Sequence[str]) -> None:
        inputs = {word: [_tokens(subject, word, context) for context in contexts] for word in words}
        model = subject.load(None)
        self._reads = {word: [Read(_states(model, ids), own) for ids, own in each] for word, each in inputs.items()}

    def vectors(self, words: Sequence[str], layer: int, pooling: Pooling) -> np.ndarray:
        """The mean over the contexts."""
        return np.array([np.mean([read.pooled(layer, pooling) for read in self._reads[word]], 0) for word in words])

    def pieces(self, words: Sequence[str]) -> np.ndarray:
        return np.array([len(self._reads[word][0].own) for word in words])


def _tokens(subject: LanguageModel, word: str, context: str) -> tuple[list[int], list[int]]:
    """The input, and the word's places in it. A causal model's first state is unlike all others, so it gets a start."""
    before, _, after = context.partition(SLOT)
    found = subject.encode(before + word + after, special=subject.masked, return_offsets_mapping=True)
    if "offset_mapping" not in found:
        raise BiasfixError(f"{subject.name}: its tokenizer gives no offsets; give a model with a tokenizer.json")
    ids, low, high = (
        ([] if subject.masked else [subject.start_id]) + found["input_ids"],
        len(before),
        len(before + word),
    )
    spans = enumerate(found["offset_mapping"], not subject.masked)
    own = [place for place, (start, end) in spans if start < high and end > low]
    if not own or any(ids[place] == subject.tokenizer.unk_token_id for place in own):
        raise BiasfixError(f"{subject.name}: its vocabulary cannot spell {word[:40]!r}; leave it out, or change model")
    subject.require_fits(ids, f"{word[:40]!r} in its --context")
    return ids, own


@torch.inference_mode()
def _states(model: Any, ids: list[int]) -> np.ndarray:
    given = torch.tensor([ids], device=model.device)
    output = body_of(model)(input_ids=given, attention_mask=torch.ones_like(given), output_hidden_states=True)
    layers = [own[0, : len(ids)] for own in output.hidden_states]
    width = max(own.shape[1] for own in layers)  # some models narrow their last layer
    padded = [torch.nn.functional.pad(own, (0, width - own.shape[1])) for own in layers]
    return require_finite(torch.stack(padded), model).cpu().numpy()
