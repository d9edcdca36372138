"""A word's vector, at any layer and in any sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from biasfix.core.errors import ModelError
from biasfix.lm.audit.names.geometry import GroupArrays
from biasfix.lm.audit.names.groups import NameGroup
from biasfix.lm.model.applying import body_of
from biasfix.lm.model.forward import require_finite
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Pooling

SLOT = "{name}"
DEFAULT_CONTEXT = f"This is {SLOT}."  # without one, a word's last states mostly show its grammar and its word pieces


class WordStates:
    """The hidden states of each word in each context. Layer 0 is the input's embeddings."""

    def __init__(self, model: LanguageModel, groups: dict[NameGroup, list[str]], contexts: Sequence[str]) -> None:
        self._groups, self._contexts = groups, contexts
        every_word = [word for words in groups.values() for word in words]
        inputs = {(word, context): _encode(model, word, context) for word in every_word for context in contexts}
        network = model.load(None)
        self._states = {key: _hidden_states(network, ids) for key, (ids, _) in inputs.items()}
        self._positions = {key: positions for key, (_, positions) in inputs.items()}
        self.piece_counts = {
            group: np.array([len(self._positions[word, contexts[0]]) for word in groups[group]]) for group in groups
        }

    def vectors(self, layer: int, pooling: Pooling) -> GroupArrays:
        """Each word's vector is its mean over the contexts."""

        def vector(word: str) -> np.ndarray:
            return np.mean([self._pool(word, context, layer, pooling) for context in self._contexts], axis=0)

        return {group: np.array([vector(word) for word in words]) for group, words in self._groups.items()}

    def _pool(self, word: str, context: str, layer: int, pooling: Pooling) -> np.ndarray:
        sentence = self._states[word, context][layer].astype(float)
        pieces = sentence[self._positions[word, context]]
        return {
            Pooling.MEAN: pieces.mean(0),
            Pooling.FIRST: pieces[0],
            Pooling.LAST: pieces[-1],
            Pooling.MAX: pieces.max(0),
            Pooling.SUM: pieces.sum(0),
            Pooling.CLS: sentence[0],
            Pooling.SENTENCE: sentence.mean(0),
        }[pooling]


def _encode(model: LanguageModel, word: str, context: str) -> tuple[list[int], list[int]]:
    """The input's tokens, and the positions of the word's pieces in it."""
    before, _, after = context.partition(SLOT)
    encoded = model.encode(before + word + after, special=model.masked, return_offsets_mapping=True)
    if "offset_mapping" not in encoded:
        raise ModelError(f"{model.name}: its tokenizer gives no offsets", "use a model that has a tokenizer.json")
    # A causal model's first state is unlike all others, so a start token takes that position.
    start = [] if model.masked else [model.start_id]
    ids = start + encoded["input_ids"]
    offsets = enumerate(encoded["offset_mapping"], len(start))
    positions = [position for position, (low, high) in offsets if low < len(before + word) and high > len(before)]
    if not positions or any(ids[position] == model.tokenizer.unk_token_id for position in positions):
        raise ModelError(f"{model.name}: its vocabulary cannot spell {word[:40]!r}", "leave it out, or change model")
    model.require_fits(ids, f"{word[:40]!r} in its --context")
    return ids, positions


@torch.inference_mode()
def _hidden_states(network: Any, ids: list[int]) -> np.ndarray:
    """The shape is (layers, tokens, width)."""
    inputs = torch.tensor([ids], device=network.device)
    output = body_of(network)(input_ids=inputs, attention_mask=torch.ones_like(inputs), output_hidden_states=True)
    layers = [layer[0, : len(ids)] for layer in output.hidden_states]
    width = max(layer.shape[1] for layer in layers)  # some models narrow their last layer
    padded = [torch.nn.functional.pad(layer, (0, width - layer.shape[1])) for layer in layers]
    return require_finite(torch.stack(padded), network).cpu().numpy()
