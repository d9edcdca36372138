"""Running an encoder's experts in two stages, with the exit between them and the other heads after them."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import regex

from biasfix.moderation.engines import Query, Reading
from biasfix.moderation.packs.manifest import TARGETS, Experts
from biasfix.moderation.packs.pack import HEADS, Pack
from biasfix.moderation.packs.prompts import EncoderPrompt, Window
from biasfix.text.alignment import Spans

WINDOW = 256  # tokens
OVERLAP = 32
_CHUNK_TOKENS = 8192  # so many tokens' states are in memory at once
_EXIT_SCALE = 0.25  # the exit learns to hold back doubtful sentences too, so its score overstates the chance of bias
_WORD = regex.compile(r"\p{Han}|[[\w'*$@]--\p{Han}]+|\p{Extended_Pictographic}", regex.V1)


class Stages(Protocol):
    """A row's states have shape (tokens, width)."""

    def lower(self, rows: list[list[int]]) -> list[np.ndarray]:
        """Each row's states after `Experts.lower_layers`."""

    def upper(self, states: list[np.ndarray]) -> list[tuple[np.ndarray, ...]]:
        """Each row's logits, of shape (experts, 1 + labels), and its states after the shared layers."""


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.astype(np.float64)))


class StagedReader:
    def __init__(self, pack: Pack, experts: Experts, stages: Stages) -> None:
        self._count, self._heads, self._stages = experts.count, experts.heads, stages
        self._prompt = EncoderPrompt(experts.base, WINDOW, OVERLAP)
        self._tensors = pack.tensors(experts, HEADS) if experts.heads else {}

    def __call__(self, queries: Sequence[Query]) -> list[Reading]:
        windows = [
            (index, window)
            for index, query in enumerate(queries)
            for window in self._prompt.windows(query.sentence, query.before, query.after)
        ]
        readings: list[list[Reading]] = [[] for _ in queries]
        for chunk in _chunks(windows):
            answers = self._read([(queries[index], window) for index, window in chunk])
            for (index, _), reading in zip(chunk, answers, strict=True):
                readings[index].append(reading)
        return list(map(_highest, readings))

    def _read(self, asked: list[tuple[Query, Window]]) -> list[Reading]:
        states = self._stages.lower([window.ids for _, window in asked])
        exits = [self._exit(own, *pair) for own, pair in zip(states, asked, strict=True)]
        staying = [at for at, reading in enumerate(exits) if not reading.early]
        for at, (logits, shared) in zip(staying, self._stages.upper([states[at] for at in staying]), strict=True):
            exits[at] = Reading(sigmoid(logits), exits[at].exit_score, False, *self._evidence(shared, *asked[at]))
            if asked[at][0].pooled:
                exits[at] = exits[at]._replace(pooled=tuple(shared[: len(states[at])].mean(axis=0).tolist()))
        return exits

    def _exit(self, states: np.ndarray, query: Query, window: Window) -> Reading:
        if not self._heads:
            return Reading(np.empty(0))
        scores = sigmoid(self._head("exit", states[: len(window.offsets)].mean(axis=0)))
        exit_score = float(scores[0])
        scores[0] *= _EXIT_SCALE
        return Reading(np.tile(scores, (self._count, 1)), exit_score, early=exit_score < query.exit_below)

    def _evidence(self, states: np.ndarray, query: Query, window: Window) -> tuple[Spans, str | None]:
        heads, states = self._heads, states[: len(window.offsets)]
        words = _words(query.sentence, window, self._head("words", states)[:, 0]) if heads and heads.words else ()
        return words, TARGETS[self._head("target", states.mean(axis=0)).argmax()] if heads and heads.target else None

    def _head(self, name: str, states: np.ndarray) -> np.ndarray:
        return states @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]


def _chunks(windows: list[tuple[int, Window]]) -> Iterator[list[tuple[int, Window]]]:
    """Windows of similar length, which batch well."""
    chunk: list[tuple[int, Window]] = []
    for numbered in sorted(windows, key=lambda numbered: len(numbered[1].ids)):
        if len(chunk) * len(numbered[1].ids) >= _CHUNK_TOKENS:
            yield chunk
            chunk = []
        chunk.append(numbered)
    if chunk:
        yield chunk


def _highest(readings: list[Reading]) -> Reading:
    """A sentence in several windows takes each expert's highest answer."""
    if len(readings) == 1:
        return readings[0]
    top = max(readings, key=lambda reading: reading.probabilities[:, 0].mean())
    return top._replace(probabilities=np.max([reading.probabilities for reading in readings], axis=0))


def _words(sentence: str, window: Window, logits: np.ndarray) -> Spans:
    """The runs of whole words that are more likely marked than not, or else the likeliest word."""
    by_character = np.full(len(sentence), -np.inf)
    for (start, end), logit in zip(window.offsets, logits, strict=True):
        by_character[start:end] = logit
    scores = {word.span(): by_character[word.start() : word.end()].max() for word in _WORD.finditer(sentence)}
    bar = min(0.0, max(scores.values(), default=0.0))
    runs: list[tuple[int, int]] = []
    for start, end in (span for span, score in scores.items() if score >= bar):
        if runs and not sentence[runs[-1][1] : start].strip(" -"):
            start = runs.pop()[0]
        runs.append((start, end))
    return tuple(runs)
