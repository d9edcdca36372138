"""What all engines share: tokenizing, and the critics, which always run locally in int8."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from biasfix.models.self_debias import prefixes_for
from biasfix.moderation.engines import Draft, Opinion, Query, Reading, Request
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.engines.staged import OVERLAP, WINDOW, StagedReader, Stages, sigmoid
from biasfix.moderation.packs.manifest import DECLINES, Experts, InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import RewritePrompt, VotePrompt

_MAX_FORKS = 12  # of one draft

Forward = Callable[[list[list[int]]], np.ndarray]


class BaseEngine(ABC):
    can_self_debias = True
    adviser: str | None = None

    def __init__(self, pack: Pack, batch_size: int) -> None:
        self._pack, self._batch_size = pack, batch_size
        self._voters: dict[str, tuple[VotePrompt, Forward]] = {}
        self._readers: dict[str, StagedReader] = {}
        self._critics: dict[str, Callable[[str, str], list[float] | None]] = {}

    @abstractmethod
    def _load_stages(self, experts: Experts) -> Stages: ...

    @abstractmethod
    def _load_instruct(self, experts: InstructExperts, prompt: VotePrompt) -> Forward:
        """From rows of tokens to logits of shape (rows, experts, 1 + labels)."""

    @abstractmethod
    def _decode(self, decodings: list[Decoding]) -> None: ...

    def read(self, lang: str, queries: Sequence[Query]) -> list[Reading]:
        experts = self._pack.manifest.experts[lang]
        if isinstance(experts, InstructExperts):
            return self._ask(experts, queries)
        if lang not in self._readers:
            self._readers[lang] = StagedReader(self._pack, experts, self._load_stages(experts))
        return self._readers[lang](queries)

    def _ask(self, experts: InstructExperts, queries: Sequence[Query]) -> list[Reading]:
        if experts.sha256 not in self._voters:  # languages share an instruction model's experts
            prompt = VotePrompt(experts.base, experts.before, experts.after, experts.answers)
            self._voters[experts.sha256] = prompt, self._load_instruct(experts, prompt)
        prompt, forward = self._voters[experts.sha256]
        windows = [prompt.rows(query.sentence, WINDOW, OVERLAP) for query in queries]
        logits = forward([row for rows in windows for row in rows])
        # A sentence in several windows takes each expert's highest answer.
        logits = np.maximum.reduceat(logits, np.cumsum([0, *map(len, windows)])[:-1]).astype(np.float64)
        if experts.calibration:  # an encoder's is folded into its weights
            logits[..., 0] = logits[..., 0] * experts.calibration[0] + experts.calibration[1]
        return list(map(Reading, sigmoid(logits)))

    def advise(self, queries: Sequence[Query]) -> list[Opinion]:
        raise AssertionError("this engine has no adviser")

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        """The requests of one call share their Self-Debias settings."""
        decodings = [self.decoding(request) for request in requests]
        self._decode(decodings)
        return list(map(self._draft_of, decodings))

    def _draft_of(self, decoding: Decoding) -> Draft:
        text = self.prompt.decode
        forks = decoding.forks and [fork for fork in decoding.forks if text(list(fork.tokens)) not in DECLINES.values()]
        likeliest = None if forks is None else tuple(sorted(forks, key=lambda fork: fork.regret)[:_MAX_FORKS])
        return Draft(text(decoding.tokens), decoding.finished, decoding.surprise, likeliest)

    def decoding(self, request: Request) -> Decoding:
        limit = 16 + 3 * len(self.prompt.encode(request.sentence)) // 2
        prompt = self.prompt(request.sentence, request.labels)
        prefixes = prefixes_for(request.debias, request.sentence) if request.debias else []
        prompts = [prompt, *(self.prompt.prefixed(prefix, prompt) for prefix in prefixes)]
        tail = len(prompt) - len(self.prompt.opening(request.labels))
        return Decoding(request, prompts, tail, limit, self._pack.rewriter.stop)

    def criticize(self, lang: str, pairs: Sequence[tuple[str, str]]) -> list[list[float] | None]:
        from biasfix.moderation.engines.int8.encoders import CriticRunner

        if lang not in self._critics:
            self._critics[lang] = CriticRunner(self._pack, self._pack.critics[lang])
        return [self._critics[lang](old, new) for old, new in pairs]

    @cached_property
    def prompt(self) -> RewritePrompt:
        rewriter = self._pack.rewriter
        return RewritePrompt(rewriter.base, rewriter.before, rewriter.after, self._pack.manifest.labels)
