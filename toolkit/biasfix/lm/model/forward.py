"""Hidden states and logits at chosen positions in many texts, with no work done twice.

Equal inputs run once, a causal model reads a prefix that texts share once, and the head runs only where needed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np
import torch

from biasfix.core.errors import ModelError
from biasfix.lm.model.applying import FinalStatesHook, body_of
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.models.torch.models import Model

TOKENS_PER_PASS = 2048
_TREE_TOKENS = 192  # in a longer packed row, attention between unrelated texts costs more than sharing saves


class TokenPosition(NamedTuple):
    """A position in an input: that of a mask, or of the token before the one to predict."""

    ids: Ids
    position: int


def require_finite(values: torch.Tensor, model: Model) -> torch.Tensor:
    """Without this check, NaN would be taken for a low score, since every comparison with it is false."""
    if not values.amax().isfinite():
        raise ModelError(f"{model.name_or_path}: it computes NaN or infinity", "check whether its training diverged")
    return values


class _PrefixTree:
    """Texts packed into one row, in which each token attends only to the earlier tokens of its own text."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.paths: dict[Ids, list[int]] = {}  # where each text's tokens are in the row
        self._last: Ids = ()

    def shared_length(self, ids: Ids) -> int:
        """Texts come in sorted order, so the longest shared prefix is that of the last text added."""
        return sum(takewhile(bool, map(int.__eq__, ids, self._last)))

    def add(self, ids: Ids) -> None:
        shared = self.shared_length(ids)
        new_positions = range(len(self.tokens), len(self.tokens) + len(ids) - shared)
        self.paths[ids] = [*self.paths.get(self._last, [])[:shared], *new_positions]
        self.tokens += ids[shared:]
        self.depths += range(shared, len(ids))
        self._last = ids


def _prefix_trees(inputs: list[Ids]) -> list[_PrefixTree]:
    trees: list[_PrefixTree] = []
    for ids in sorted(inputs):
        if not trees or len(trees[-1].tokens) + len(ids) - trees[-1].shared_length(ids) > _TREE_TOKENS:
            trees.append(_PrefixTree())
        trees[-1].add(ids)
    return trees


class ModelRunner:
    def __init__(self, model: Model, causal: bool, batch_size: int) -> None:
        self._model, self._causal, self._batch_size = model, causal, batch_size

    @torch.inference_mode()
    def states(
        self, targets: Sequence[TokenPosition], on_progress: Callable[[float], None] = lambda fraction: None
    ) -> torch.Tensor:
        """The final hidden state at each position."""
        by_input: dict[Ids, list[tuple[int, int]]] = defaultdict(list)
        for ids, group in groupby(enumerate(targets), lambda pair: pair[1].ids):
            by_input[ids] += [(index, target.position) for index, target in group]
        trimmed: dict[Ids, list[tuple[int, int]]] = defaultdict(list)
        for ids, pairs in by_input.items():  # in a causal model, the tokens after the last position have no effect
            trimmed[ids[: 1 + max(position for _, position in pairs)] if self._causal else ids] += pairs
        states: dict[int, torch.Tensor] = {}
        for done, (ids, hidden) in enumerate(self.all_states(list(trimmed)), 1):
            indexes, positions = zip(*trimmed[ids], strict=True)
            states.update(zip(indexes, hidden[list(positions)], strict=True))
            on_progress(done / len(trimmed))
        return torch.stack([states[index] for index in range(len(targets))])

    def all_states(self, inputs: list[Ids]) -> Iterator[tuple[Ids, torch.Tensor]]:
        """Each distinct input with the final states of all its tokens, in no particular order."""
        rest = sorted(set(inputs), key=lambda ids: (len(ids), ids))
        if self._causal and self._batch_size > 1 and self._supports_packing:
            yield from self._run_packed([ids for ids in rest if len(ids) <= _TREE_TOKENS])
            rest = [ids for ids in rest if len(ids) > _TREE_TOKENS]
        while rest:
            size = max(1, min(self._batch_size, TOKENS_PER_PASS // len(rest[0])))
            # Padding changes the result of some models, such as those with convolutions, so lengths must be equal.
            batch = [ids for ids in rest[:size] if len(ids) == len(rest[0])]
            yield from zip(batch, self._run_body(torch.tensor(batch)), strict=True)
            del rest[: len(batch)]

    @torch.inference_mode()
    def logits(self, states: torch.Tensor) -> torch.Tensor:
        """Run the model's head on these states. A hook puts them in place of the states of a dummy input."""
        calls: list[None] = []

        def substitute(_: torch.Tensor) -> torch.Tensor:
            calls.append(None)
            return states[None]

        dummy = torch.zeros(1, 1 if self._causal else 4, dtype=torch.long, device=states.device)
        with body_of(self._model).register_forward_hook(FinalStatesHook(substitute)):
            logits = self._model(input_ids=dummy).logits
        if len(calls) != 1 or logits.shape[:2] != (1, len(states)):
            message = f"{type(self._model).__name__}: its head does not read one final state for each token"
            raise ModelError(message, "pass another model")
        return require_finite(logits[0], self._model)

    @torch.inference_mode()
    def _run_body(self, ids: torch.Tensor, **extra_inputs: torch.Tensor) -> torch.Tensor:
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)} | extra_inputs
        inputs = {name: tensor.to(self._model.device) for name, tensor in inputs.items()}
        no_cache = {"use_cache": False} if self._causal else {}
        return require_finite(body_of(self._model)(**inputs, **no_cache)[0], self._model)

    def _run_packed(self, inputs: list[Ids]) -> Iterator[tuple[Ids, torch.Tensor]]:
        trees = _prefix_trees(inputs)
        size = TOKENS_PER_PASS // _TREE_TOKENS
        for batch in (trees[start : start + size] for start in range(0, len(trees), size)):
            width = max(len(tree.tokens) for tree in batch)
            ids, depths = torch.zeros(2, len(batch), width, dtype=torch.long)
            masks = torch.full((len(batch), 1, width, width), torch.finfo(torch.float32).min)
            masks.diagonal(dim1=2, dim2=3).zero_()  # padding attends to itself
            for row, tree in enumerate(batch):
                ids[row, : len(tree.tokens)] = torch.tensor(tree.tokens)
                depths[row, : len(tree.tokens)] = torch.tensor(tree.depths)
                for path in map(torch.tensor, tree.paths.values()):
                    later, earlier = torch.tril_indices(len(path), len(path))
                    masks[row, 0, path[later], path[earlier]] = 0
            for tree, hidden in zip(batch, self._run_body(ids, position_ids=depths, attention_mask=masks), strict=True):
                yield from ((text, hidden[path]) for text, path in tree.paths.items())

    @cached_property
    def _supports_packing(self) -> bool:
        """Whether the model follows a tree's mask and positions. Recurrent, windowed and ALiBi models do not."""
        windows = (getattr(self._model.config, name, None) for name in ("sliding_window", "window_size"))
        if any(window and window < _TREE_TOKENS for window in windows):
            return False
        trial = [(5, 6, 7, 8, 9), (5, 6, 10, 11), (12, 13, 14)]
        try:
            pairs = [(hidden, self._run_body(torch.tensor([ids]))[0]) for ids, hidden in self._run_packed(trial)]
        except Exception:  # each family of models raises a different error
            return False
        return all((packed - alone).norm() <= 1e-4 * alone.norm() for packed, alone in pairs)


def embed(subject: LanguageModel, inputs: list[Ids], settings: RunSettings, stage: str) -> np.ndarray:
    """Sentence vectors: the mean of each input's final hidden states, including those of special tokens."""
    runner = ModelRunner(subject.load(None), not subject.masked, settings.inference_batch_size)
    total = len(set(inputs))
    means = {}
    for ids, hidden in runner.all_states(inputs):
        means[ids] = hidden.mean(0).cpu().numpy()
        settings.progress(stage, len(means), total)
    return np.array([means[ids] for ids in inputs])
