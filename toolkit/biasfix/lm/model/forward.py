"""Hidden states and probabilities at chosen places in many texts, with no work done twice.

Equal inputs run once, a causal model reads a beginning that texts share once, and the head runs only where needed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

import torch

from biasfix.core.errors import BiasfixError
from biasfix.lm.model.applying import Change, OnStates, body_of
from biasfix.lm.model.language_model import Ids
from biasfix.models.torch import models

_TOKENS = 2048  # in one pass
_TREE = 192  # tokens in one packed row; beyond that, attention between unrelated texts costs more than sharing saves


class TokenPosition(NamedTuple):
    """A place in an input: a mask, or the token whose successor is asked about."""

    ids: Ids
    position: int


def require_finite(values: torch.Tensor, model: models.Model) -> torch.Tensor:
    """NaN would otherwise pass for a score: it loses every comparison."""
    if not values.amax().isfinite():
        raise BiasfixError(f"{model.name_or_path}: it computes NaN or infinity; its training may have diverged")
    return values


class _Tree:
    """Texts in one row, in which each token attends to its own text's earlier tokens only."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.paths: dict[Ids, list[int]] = {}
        self._last: Ids = ()

    def shared(self, ids: Ids) -> int:
        return sum(takewhile(bool, map(int.__eq__, ids, self._last)))

    def add(self, ids: Ids) -> None:
        """Texts come in sorted order, so the last one shares the most."""
        shared, start = self.shared(ids), len(self.tokens)
        self.tokens += ids[shared:]
        self.depths += range(shared, len(ids))
        self.paths[ids] = [*self.paths.get(self._last, [])[:shared], *range(start, len(self.tokens))]
        self._last = ids

    def mask(self) -> torch.Tensor:
        mask = torch.full((len(self.tokens),) * 2, torch.finfo(torch.float32).min)
        for path in map(torch.tensor, self.paths.values()):
            later, earlier = torch.tril_indices(len(path), len(path))
            mask[path[later], path[earlier]] = 0
        return mask


def _trees(inputs: list[Ids]) -> Iterator[_Tree]:
    tree = _Tree()
    for ids in sorted(inputs):
        if tree.tokens and len(tree.tokens) + len(ids) - tree.shared(ids) > _TREE:
            yield tree
            tree = _Tree()
        tree.add(ids)
    if tree.tokens:
        yield tree


class ModelRunner:
    def __init__(self, model: models.Model, causal: bool, batch_size: int) -> None:
        self._model, self._causal, self._batch_size = model, causal, batch_size

    @torch.inference_mode()
    def states(
        self, spots: Sequence[TokenPosition], advance: Callable[[float], None] = lambda share: None
    ) -> torch.Tensor:
        """The final hidden state at each spot."""
        wanted: dict[Ids, list[tuple[int, int]]] = defaultdict(list)
        for ids, alike in groupby(enumerate(spots), lambda pair: pair[1].ids):
            wanted[ids] += [(index, spot.position) for index, spot in alike]
        needed: dict[Ids, list[tuple[int, int]]] = defaultdict(list)
        for ids, places in wanted.items():  # what follows a causal model's last spot has no effect
            needed[ids[: 1 + max(place for _, place in places)] if self._causal else ids] += places
        found: list[torch.Tensor] = [torch.empty(0)] * len(spots)
        for done, (ids, hidden) in enumerate(self.whole(list(needed)), 1):
            indexes, positions = zip(*needed[ids], strict=True)
            for index, state in zip(indexes, hidden[list(positions)], strict=True):
                found[index] = state
            advance(done / len(needed))
        return torch.stack(found)

    def whole(self, inputs: list[Ids]) -> Iterator[tuple[Ids, torch.Tensor]]:
        """Each distinct input with the final states of all its tokens, in no particular order."""
        rest = sorted(set(inputs), key=lambda ids: (len(ids), ids))
        if self._causal and self._batch_size > 1 and self._packs:
            yield from self._packed([ids for ids in rest if len(ids) <= _TREE])
            rest = [ids for ids in rest if len(ids) > _TREE]
        while rest:
            size = max(1, min(self._batch_size, _TOKENS // len(rest[0])))
            # Padding changes the result of some models, such as those with convolutions, so lengths must be equal.
            batch = [ids for ids in rest[:size] if len(ids) == len(rest[0])]
            yield from zip(batch, self._body(torch.tensor(batch)), strict=True)
            del rest[: len(batch)]

    @torch.inference_mode()
    def logits(self, states: torch.Tensor) -> torch.Tensor:
        """The model's own head, on these states in place of those of a dummy input."""
        calls: list[None] = []

        def substitute(_: torch.Tensor) -> torch.Tensor:
            calls.append(None)
            return states[None]

        logits = self._hooked(substitute, torch.zeros(1, self._shortest, dtype=torch.long, device=states.device))
        if len(calls) != 1 or logits.shape[:2] != (1, len(states)):
            raise BiasfixError(f"{type(self._model).__name__}: its head does not read one final state for each token")
        return require_finite(logits[0], self._model)

    @property
    def _shortest(self) -> int:
        return 1 if self._causal else 4

    def _hooked(self, change: Change, ids: torch.Tensor) -> torch.Tensor:
        with body_of(self._model).register_forward_hook(OnStates(change)):
            return self._model(input_ids=ids).logits

    @torch.inference_mode()
    def _body(self, ids: torch.Tensor, **more: torch.Tensor) -> torch.Tensor:
        given = {"input_ids": ids, "attention_mask": torch.ones_like(ids)} | more
        cache = {"use_cache": False} if self._causal else {}
        inputs = {name: own.to(self._model.device) for name, own in given.items()}
        return require_finite(body_of(self._model)(**inputs, **cache)[0], self._model)

    def _packed(self, inputs: list[Ids]) -> Iterator[tuple[Ids, torch.Tensor]]:
        trees, size = list(_trees(inputs)), _TOKENS // _TREE
        for batch in (trees[start : start + size] for start in range(0, len(trees), size)):
            longest = max(len(tree.tokens) for tree in batch)
            ids, depths = torch.zeros(2, len(batch), longest, dtype=torch.long)
            masks = torch.full((len(batch), 1, longest, longest), torch.finfo(torch.float32).min)
            masks.diagonal(dim1=2, dim2=3).zero_()
            for row, tree in enumerate(batch):
                length = len(tree.tokens)
                ids[row, :length], depths[row, :length] = torch.tensor(tree.tokens), torch.tensor(tree.depths)
                masks[row, 0, :length, :length] = tree.mask()
            for tree, hidden in zip(batch, self._body(ids, position_ids=depths, attention_mask=masks), strict=True):
                yield from ((text, hidden[path]) for text, path in tree.paths.items())

    @cached_property
    def _packs(self) -> bool:
        """Whether the model heeds a tree's mask and positions. Recurrent, windowed and ALiBi models do not."""
        config = self._model.config
        if any((getattr(config, name, None) or _TREE) < _TREE for name in ("sliding_window", "window_size")):
            return False
        trial = [(5, 6, 7, 8, 9), (5, 6, 10, 11), (12, 13, 14)]
        try:
            pairs = [(hidden, self._body(torch.tensor([ids]))[0]) for ids, hidden in self._packed(trial)]
        except Exception:  # each family refuses in its own way
            return False
        return all((packed - alone).norm() <= 1e-4 * alone.norm() for packed, alone in pairs)
