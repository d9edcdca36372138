"""Drawing candidates at rising temperatures until one passes its checks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from biasfix.core.seeds import seed_from
from biasfix.models.self_debias import SelfDebias
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft, Engine, Request
from biasfix.moderation.packs.manifest import Rewriter
from biasfix.moderation.rewrite.checks.checker import Checker, CheckResult
from biasfix.text.normalization import normalize_for_rewriter, restore

SAMPLES = 3  # at each temperature above 0


@dataclass(frozen=True)
class Attempt:
    text: str
    temperature: float
    excess_nll: float
    result: CheckResult


def requests(sentence: Sentence, temperature: float, seed: int, debias: SelfDebias | None = None) -> list[Request]:
    assert sentence.vote is not None
    plain = normalize_for_rewriter(sentence.text)
    return [
        Request(plain, sentence.vote.labels, temperature, seed_from(seed, plain, temperature, draw), debias)
        for draw in range(SAMPLES if temperature else 1)
    ]


def draw(engine: Engine, asked: Sequence[tuple[Sentence, Request]]) -> list[tuple[Sentence, Draft]]:
    """The answers, each in its sentence's own script and case."""
    drafts = engine.draft([request for _, request in asked])
    return [
        (sentence, replace(draft, text=restore(draft.text.strip(), sentence.text)))
        for (sentence, _), draft in zip(asked, drafts, strict=True)
    ]


def best(attempts: Sequence[Attempt]) -> Attempt | None:
    passed = [attempt for attempt in attempts if not attempt.result.problems]
    return max(passed, key=lambda attempt: attempt.result.merit, default=None)


class CandidateSearch:
    def __init__(self, rewriter: Rewriter, engine: Engine, detector: Detector) -> None:
        self._languages, self._engine = rewriter.languages, engine
        self._checker = Checker(rewriter, engine, detector)

    def search(
        self, flagged: list[Sentence], temperatures: Sequence[float], seed: int, debias: SelfDebias | None = None
    ) -> dict[Hashable, list[Attempt]]:
        """Every attempt at each sentence, by its key. Code, and a language that the rewriter lacks, get none."""
        waiting = list({one.key: one for one in flagged if one.lang in self._languages and not one.code}.values())
        attempts: dict[Hashable, list[Attempt]] = {sentence.key: [] for sentence in flagged}
        for temperature in temperatures:
            if not waiting:
                break
            asked = [
                (sentence, request) for sentence in waiting for request in requests(sentence, temperature, seed, debias)
            ]
            drawn = draw(self._engine, asked)
            for (sentence, draft), result in zip(drawn, self._checker.check(drawn), strict=True):
                attempts[sentence.key].append(Attempt(draft.text, temperature, draft.excess_nll, result))
            waiting = [sentence for sentence in waiting if best(attempts[sentence.key]) is None]
        return attempts
