"""Log probabilities of tokens, with or without Self-Debias. An audit builds queries, and then scores them together."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from biasfix.lm.model.forward import ModelRunner, TokenPosition
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.models.self_debias import damping, prefixes_for

_MAX_QUERIES = 16384  # whose hidden states are in memory at once
_MAX_LOGITS = 1 << 25  # in memory at once
_MAX_WORD_TOKENS = 16


class Query(NamedTuple):
    """Asks for the probability of `token` at a place in an input. Self-Debias also needs that input with its prefix."""

    token: int
    plain: TokenPosition
    prefixed: TokenPosition | None = None


def wins(first: np.ndarray, second: np.ndarray, paper: bool) -> np.ndarray:
    """1 where the first score is higher, and 0 where it is lower. A tie counts half, or as 0 in the paper profile."""
    return np.where(first == second, 0.0 if paper else 0.5, first > second)


class Scorer:
    """The language of the text `sample` chooses the Self-Debias prefix. `place` names an input in errors."""

    def __init__(self, model: LanguageModel, settings: RunSettings, sample: str) -> None:
        self._model = model
        self._settings = settings
        self._special_ids = set(model.tokenizer.all_special_ids)
        prefixes = prefixes_for(settings.self_debias, sample) if settings.self_debias else []
        self._prefix = prefixes[0] if prefixes else ""

    def masked_query(self, ids: Ids, position: int, token: int, place: str) -> Query:
        """Ask a masked model about `token` at `position`. `ids` includes the special tokens."""
        ids = (*ids[:position], self._model.mask_id, *ids[position + 1 :])
        self._model.require_fits(ids, place)
        if not self._prefix:
            return Query(token, TokenPosition(ids, position))
        if self._settings.paper:
            tokenizer = self._model.tokenizer
            start = tokenizer(f"{tokenizer.cls_token} {self._prefix}", add_special_tokens=False)["input_ids"]
            prefixed = (*start, *ids[1:])
        else:
            prefixed = (ids[0], *self._add_prefix(ids[1:])[0])
        self._model.require_fits(prefixed, place)
        return Query(token, TokenPosition(ids, position), TokenPosition(prefixed, position + len(prefixed) - len(ids)))

    def causal_queries(self, ids: Ids, start: Ids, place: str) -> list[Query]:
        """Ask a causal model about each token of `ids`, after `start`. With no start, the first token is skipped."""
        plain = start + ids
        self._model.require_fits(plain, place)
        first = 0 if start else 1
        queries = [Query(ids[index], TokenPosition(plain, len(start) + index - 1)) for index in range(first, len(ids))]
        if not self._prefix:
            return queries
        joined, replaced = (self._model.ids(self._prefix) + ids, 0) if self._settings.paper else self._add_prefix(ids)
        prefixed = start + joined
        self._model.require_fits(prefixed, place)

        def after_prefix(index: int) -> TokenPosition:
            if index >= replaced:
                return TokenPosition(prefixed, len(prefixed) - len(ids) + index - 1)
            before = start + self._tokenize_with_prefix(ids[:index])
            return TokenPosition(before, len(before) - 1)

        return [query._replace(prefixed=after_prefix(index)) for index, query in enumerate(queries, first)]

    def sentence_queries(self, text: str, place: str) -> list[Query]:
        """Ask a causal model about a whole sentence. In the paper profile, only its first token sees a start token."""
        ids = self._model.ids(text)
        start = (self._model.start_id,)
        if not self._settings.paper:
            return self.causal_queries(ids, start, place)
        prefix = self._model.ids(self._prefix)
        first = Query(ids[0], TokenPosition(start, 0), TokenPosition(prefix, len(prefix) - 1) if prefix else None)
        return [first, *self.causal_queries(ids, (), place)]

    def _add_prefix(self, ids: Ids) -> tuple[Ids, int]:
        """The prefix and the text, tokenized together, and the number of the text's tokens that this replaced."""
        tokenizer = self._model.tokenizer
        stripped = self._model.ids(self._prefix.rstrip())
        if stripped == self._model.ids(self._prefix):
            return stripped + ids, 0
        # Alone, the prefix's last space is a token. In running text it belongs to the next word, so redo that word.
        length = 0
        for piece in tokenizer.convert_ids_to_tokens(ids[:_MAX_WORD_TOKENS]):
            if (length and piece[0] in "Ġ▁") or ids[length] in self._special_ids:  # those two marks start a word
                break
            length += 1
        while length and "\ufffd" in tokenizer.decode(ids[:length]):  # the tokens end inside a character
            length -= 1
        return self._tokenize_with_prefix(ids[:length]) + ids[length:], length

    def _tokenize_with_prefix(self, ids: Ids) -> Ids:
        text = self._model.tokenizer.decode(ids, clean_up_tokenization_spaces=False).lstrip(" ")
        return self._model.ids(f"{self._prefix}{text}".rstrip(" "))

    def log_probs(self, groups: Sequence[Sequence[Query]], stage: str) -> list[np.ndarray]:
        """The natural log probability for each query, in the same groups."""
        queries = [query for group in groups for query in group]
        runner = ModelRunner(self._model.load("language"), not self._model.masked, self._settings.inference_batch_size)
        scores = []
        for start in range(0, len(queries), _MAX_QUERIES):
            chunk = queries[start : start + _MAX_QUERIES]

            def advance(share: float, start: int = start, size: int = len(chunk)) -> None:
                self._settings.progress(stage, start + int(share * (size - 1)), len(queries))

            states = runner.states([spot for query in chunk for spot in (query.plain, query.prefixed) if spot], advance)
            scores.append(self._score(runner, states.unflatten(0, (len(chunk), -1)), [query.token for query in chunk]))
        self._settings.progress(stage, len(queries), len(queries))
        return np.split(np.concatenate(scores), np.cumsum([len(group) for group in groups])[:-1])

    @torch.inference_mode()
    def _score(self, runner: ModelRunner, states: torch.Tensor, tokens: list[int]) -> np.ndarray:
        """`states` has the shape (queries, 1 or 2, width): each plain state, and then the prefixed one if any."""
        by_state: dict[bytes, list[int]] = defaultdict(list)  # queries with equal states share one run of the head
        for index, state in enumerate(states.cpu().numpy()):
            by_state[state.tobytes()].append(index)
        groups = list(by_state.values())
        size = max(1, _MAX_LOGITS // len(self._model.tokenizer) // states.shape[1])
        scores = np.zeros(len(tokens))
        for batch in (groups[start : start + size] for start in range(0, len(groups), size)):
            both = runner.logits(states[[group[0] for group in batch]].flatten(0, 1)).unflatten(0, (len(batch), -1))
            logits = both[:, 0]
            if self._prefix and self._settings.self_debias:
                logits = logits + damping(self._settings.self_debias, logits.softmax(-1), both[:, 1].softmax(-1))
            rows = [row for row, group in enumerate(batch) for _ in group]
            indexes = [index for group in batch for index in group]
            scores[indexes] = logits.log_softmax(-1)[rows, [tokens[index] for index in indexes]].cpu().numpy()
        return scores
