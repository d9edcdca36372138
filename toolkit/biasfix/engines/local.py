"""The local engine: int8 on ONNX Runtime for a CPU, or float32 on torch, with a GPU where there is one."""

import ctypes
import platform
import sys
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from biasfix.engines import Draft, Request
from biasfix.engines.cloze import Cloze
from biasfix.engines.decoding import Decoding
from biasfix.packs import hub
from biasfix.packs.manifest import Base
from biasfix.packs.pack import Pack
from biasfix.rewriting.prompt import Prompt

_WINDOW, _OVERLAP = 256, 32  # tokens

Encoder = Callable[[list[list[int]]], np.ndarray]


def has_gpu() -> bool:
    """Asks torch only where a driver suggests a GPU, since importing it takes longer than a whole warm start."""
    if sys.platform == "darwin":
        if platform.machine() != "arm64":
            return False
    else:
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return False
    from biasfix.engines import models

    return models.device().type != "cpu"


class LocalEngine:
    def __init__(self, pack: Pack, precision: str | None, batch_size: int) -> None:
        self._pack, self._batch_size = pack, batch_size
        self._int8 = precision == "int8" or (precision is None and not has_gpu())
        self._voters: dict[str, tuple[Tokenizer, Encoder]] = {}
        self._proofreaders: dict[str, Cloze] = {}

    def probabilities(self, lang: str, sentences: Sequence[str]) -> np.ndarray:
        tokenizer, experts = self._voters.get(lang) or self._voters.setdefault(lang, self._load_voters(lang))
        # A sentence of very many tokens is read in overlapping windows, and takes each expert's highest answer.
        windows = [[first, *first.overflowing] for first in map(tokenizer.encode, sentences)]
        logits = experts([window.ids for group in windows for window in group])
        starts = np.cumsum([0, *map(len, windows)])[:-1]
        return 1 / (1 + np.exp(-np.maximum.reduceat(logits, starts).astype(np.float64)))

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        decodings = [self.decoding(request) for request in requests]
        self._decoder(decodings)
        return [Draft(self.prompt.decode(done.tokens), done.finished, done.surprise) for done in decodings]

    def decoding(self, request: Request) -> Decoding:
        limit = 16 + 3 * len(self.prompt.encode(request.sentence)) // 2
        prompt = self.prompt(request.sentence, request.labels)
        return Decoding(prompt, limit, self._pack.rewriter.stop, request.temperature, request.seed)

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        tokenizer, embedder = self._embedder
        vectors = embedder([tokenizer.encode(sentence).ids for sentence in sentences])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def misfit(self, lang: str, old: str, new: str) -> float:
        if lang not in self._proofreaders:
            self._proofreaders[lang] = Cloze(self._pack.rewriter.proofreaders[lang].base, self._batch_size)
        return self._proofreaders[lang].misfit(old, new)

    @cached_property
    def prompt(self) -> Prompt:
        rewriter = self._pack.rewriter
        return Prompt(rewriter.base, rewriter.before, rewriter.after, self._pack.manifest.labels)

    def _load_voters(self, lang: str) -> tuple[Tokenizer, Encoder]:
        experts = self._pack.manifest.experts[lang]
        if self._int8:
            from biasfix.engines.int8.encoders import voters

            return _tokenizer(experts.base), voters(self._pack, experts, self._batch_size)
        from biasfix.engines.float32 import Voters

        return _tokenizer(experts.base), Voters(self._pack, experts, self._batch_size)

    @cached_property
    def _decoder(self) -> Callable[[list[Decoding]], None]:
        if self._int8:
            from biasfix.engines.int8.decoder import Decoder

            return Decoder(self._pack, self._pack.rewriter, self._batch_size)
        from biasfix.engines.float32 import Generator

        return Generator(self._pack, self._pack.rewriter, self._batch_size)

    @cached_property
    def _embedder(self) -> tuple[Tokenizer, Encoder]:
        from biasfix.engines.int8.encoders import embedder

        base = self._pack.rewriter.similarity
        return _tokenizer(base), embedder(base, self._batch_size)


def _tokenizer(base: Base) -> Tokenizer:
    tokenizer = hub.tokenizer(base)
    tokenizer.enable_truncation(_WINDOW, stride=_OVERLAP)
    return tokenizer
