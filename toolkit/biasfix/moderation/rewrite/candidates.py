"""Drawing distinct candidates at rising temperatures, until one passes its checks or the sentence is declined."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.core.seeds import seed_from
from biasfix.models.sampling import pick
from biasfix.models.self_debias import SelfDebias
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft, Engine, Fork, Request
from biasfix.moderation.packs.manifest import DECLINES
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.checker import Checker, CheckResult
from biasfix.text.normalization import normalize_for_rewriter, restore

SAMPLES = 3  # at each temperature above 0
_MAX_REGRET = 3.0  # nats; a less likely fork hardly ever passes


class SearchSettings(NamedTuple):
    temperatures: Sequence[float]
    seed: int = 0
    min_confidence: float = MIN_CONFIDENCE
    debias: SelfDebias | None = None
    known_biased: bool = False  # the caller vouches for the bias, and wants a draft even where the models decline


@dataclass(frozen=True)
class Attempt:
    text: str
    temperature: float
    surprise: float
    result: CheckResult

    @property
    def rank(self) -> tuple[float, float]:
        return self.result.confidence or 0, -self.surprise


def best(attempts: Sequence[Attempt]) -> Attempt | None:
    passed = [attempt for attempt in attempts if not attempt.result.problems]
    return max(passed, key=lambda attempt: attempt.rank, default=None)


def declined(attempts: Sequence[Attempt]) -> str | None:
    """One of `DECLINES`, if that is what the rewriter or the critic said at the first draft."""
    return next((name for name in DECLINES if attempts and name in attempts[0].result.problems), None)


def why_not_rewritten(sentence: Sentence) -> str | None:
    """Why the rewriter is not given the sentence, if it is not."""
    if sentence.code:
        return "code and attributes are never rewritten"
    if sentence.vote and sentence.vote.needs_context:
        return "the bias depends on the sentence beside it, and the rewriter reads one at a time"
    return None


@dataclass
class _Search:
    """The search for one sentence's rewrite."""

    sentence: Sentence
    settings: SearchSettings
    attempts: list[Attempt] = field(default_factory=list)
    forks: list[Fork] | None = None  # those not yet followed

    @property
    def done(self) -> bool:
        return bool(best(self.attempts)) or (bool(declined(self.attempts)) and not self.settings.known_biased)

    def requests(self, temperature: float) -> list[Request]:
        """Where forks are known, the temperature draws among them, so no draft can come twice. Otherwise it samples."""
        assert self.sentence.vote is not None
        text = normalize_for_rewriter(self.sentence.text)
        seeds = [seed_from(self.settings.seed, text, temperature, n) for n in range(SAMPLES if temperature else 1)]
        labels, before, after = self.sentence.vote.labels, self.sentence.before, self.sentence.after
        plain = Request(text, labels, temperature, 0, self.settings.debias, before=before, after=after)
        if (forks := self.forks) is None:
            return [replace(plain, seed=seed) for seed in seeds]
        requests = []
        for seed in seeds[: len(forks)]:
            scores = -np.array([fork.regret for fork in forks])
            start = forks.pop(pick(scores, temperature, len(forks), np.random.default_rng(seed)))
            requests.append(replace(plain, temperature=0.0, start=start))
        return requests

    def new_drafts(self, drafts: list[Draft]) -> list[Draft]:
        """Note the drafts' forks, and return those not seen before, in the sentence's own script and case."""
        seen = {attempt.text for attempt in self.attempts}
        new = []
        for draft in drafts:
            if (text := restore(draft.text.strip(), self.sentence.text)) in seen:
                continue
            seen.add(text)
            new.append(replace(draft, text=text))
            if draft.forks is not None:
                forks = [*(self.forks or []), *filter(self._is_worth_following, draft.forks)]
                self.forks = list({fork.tokens: fork for fork in forks}.values())
        return new

    def _is_worth_following(self, fork: Fork) -> bool:
        return self.settings.known_biased or fork.regret <= _MAX_REGRET


class CandidateSearch:
    def __init__(self, pack: Pack, engine: Engine, detector: Detector) -> None:
        self._languages, self._engine = pack.rewriter.languages, engine
        self._checker = Checker(pack, engine, detector)

    def search(self, flagged: list[Sentence], settings: SearchSettings) -> dict[Hashable, list[Attempt]]:
        """Every attempt at each sentence, by its key. Some are never rewritten, and get none."""
        searches = {sentence.key: _Search(sentence, settings) for sentence in flagged}
        known = (search for search in searches.values() if search.sentence.lang in self._languages)
        waiting = [search for search in known if not why_not_rewritten(search.sentence)]
        for temperature in settings.temperatures:
            requests = [search.requests(temperature) for search in waiting]
            if not any(requests):
                break
            drafts = iter(self._engine.draft([request for own in requests for request in own]))
            drawn = [
                (search, draft)
                for search, own in zip(waiting, requests, strict=True)
                for draft in search.new_drafts([next(drafts) for _ in own])
            ]
            results = self._checker.check([(search.sentence, new) for search, new in drawn], settings.min_confidence)
            for (search, draft), result in zip(drawn, results, strict=True):
                search.attempts.append(Attempt(draft.text, temperature, draft.surprise, result))
            waiting = [search for search in waiting if not search.done]
        return {key: search.attempts for key, search in searches.items()}
