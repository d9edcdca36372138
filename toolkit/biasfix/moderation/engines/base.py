"""What all engines share: tokenizing, and the checks' small models, which always run locally in int8."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from tokenizers import Tokenizer

from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.models.self_debias import prefixes_for
from biasfix.moderation.engines import Draft, Request
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.packs.manifest import Experts, InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import RewritePrompt, VotePrompt

_WINDOW = 256  # tokens
_OVERLAP = 32

Tokenize = Callable[[str], list[list[int]]]  # a very long sentence becomes several overlapping rows
Forward = Callable[[list[list[int]]], np.ndarray]


class BaseEngine(ABC):
    def __init__(self, pack: Pack, batch_size: int) -> None:
        self._pack, self._batch_size = pack, batch_size
        self._voters: dict[str, tuple[Tokenize, Forward]] = {}
        self._proofreaders: dict[str, Callable[[str, str], float]] = {}

    @abstractmethod
    def _load_experts(self, experts: Experts, prompt: VotePrompt | None) -> Forward:
        """From rows of tokens to logits of shape (rows, experts, 1 + labels). Encoders have no `prompt`."""

    @abstractmethod
    def _decode(self, decodings: list[Decoding]) -> None: ...

    def probabilities(self, lang: str, sentences: Sequence[str]) -> np.ndarray:
        experts = self._pack.manifest.experts[lang]
        is_instruct = isinstance(experts, InstructExperts)
        key = experts.sha256 if is_instruct else lang  # languages share an instruction model's experts
        if key not in self._voters:
            self._voters[key] = self._load_voters(experts)
        tokenize, forward = self._voters[key]
        windows = list(map(tokenize, sentences))
        logits = forward([row for rows in windows for row in rows])
        # A sentence in several windows takes each expert's highest answer.
        logits = np.maximum.reduceat(logits, np.cumsum([0, *map(len, windows)])[:-1]).astype(np.float64)
        if is_instruct and experts.calibration:  # an encoder's is folded into its weights
            logits[..., 0] = logits[..., 0] * experts.calibration[0] + experts.calibration[1]
        return 1 / (1 + np.exp(-logits))

    def _load_voters(self, experts: Experts) -> tuple[Tokenize, Forward]:
        if isinstance(experts, InstructExperts):
            prompt = VotePrompt(experts.base, experts.before, experts.after, experts.answers)
            return partial(prompt.rows, window=_WINDOW, overlap=_OVERLAP), self._load_experts(experts, prompt)
        return partial(_windows, _tokenizer(experts.base)), self._load_experts(experts, None)

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        """The requests of one call share their Self-Debias settings."""
        decodings = [self.decoding(request) for request in requests]
        self._decode(decodings)
        return [Draft(self.prompt.decode(row.tokens), row.finished, row.excess_nll) for row in decodings]

    def decoding(self, request: Request) -> Decoding:
        limit = 16 + 3 * len(self.prompt.encode(request.sentence)) // 2
        prompt = self.prompt(request.sentence, request.labels)
        prefixes = prefixes_for(request.debias, request.sentence) if request.debias else []
        prompts = [prompt, *(self.prompt.prefixed(prefix, prompt) for prefix in prefixes)]
        debias = request.debias if prefixes else None
        return Decoding(prompts, limit, self._pack.rewriter.stop, request.temperature, request.seed, debias)

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        tokenizer, embedder = self._embedder
        vectors = embedder([tokenizer.encode(sentence).ids for sentence in sentences])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def edit_nll(self, lang: str, old: str, new: str) -> float:
        from biasfix.moderation.engines.int8.encoders import ClozeScorer

        if lang not in self._proofreaders:
            base = self._pack.rewriter.proofreaders[lang].base
            self._proofreaders[lang] = ClozeScorer(base, self._batch_size).edit_nll
        return self._proofreaders[lang](old, new)

    @cached_property
    def prompt(self) -> RewritePrompt:
        rewriter = self._pack.rewriter
        return RewritePrompt(rewriter.base, rewriter.before, rewriter.after, self._pack.manifest.labels)

    @cached_property
    def _embedder(self) -> tuple[Tokenizer, Forward]:
        from biasfix.moderation.engines.int8.encoders import embedder

        base = self._pack.rewriter.similarity
        return _tokenizer(base), embedder(base, self._batch_size)


def _tokenizer(base: Base) -> Tokenizer:
    tokenizer = hub.tokenizer(base)
    tokenizer.enable_truncation(_WINDOW, stride=_OVERLAP)
    return tokenizer


def _windows(tokenizer: Tokenizer, sentence: str) -> list[list[int]]:
    first = tokenizer.encode(sentence)
    return [window.ids for window in (first, *first.overflowing)]
