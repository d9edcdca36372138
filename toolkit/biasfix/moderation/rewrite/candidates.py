"""Drawing candidates at rising temperatures until one passes its checks, and putting the best into the text."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from biasfix.core.records import Candidate, Edit, Rewrite, RewriteStatus
from biasfix.core.seeds import seed_from
from biasfix.models.self_debias import SelfDebias
from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft, Engine, Request
from biasfix.moderation.packs.manifest import Rewriter
from biasfix.moderation.policy import Rules
from biasfix.moderation.rewrite.checks.checker import Checker, CheckResult
from biasfix.moderation.rewrite.exact import exact_rewrite, for_rewriter
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits
from biasfix.text.normalization import normalize_for_rewriter, restore

SAMPLES = 3  # at each temperature above 0


@dataclass(frozen=True)
class Attempt:
    text: str
    temperature: float
    excess_nll: float
    result: CheckResult


def draft_requests(
    sentence: Sentence, temperature: float, seed: int, debias: SelfDebias | None = None
) -> list[Request]:
    assert sentence.vote is not None
    normalized = normalize_for_rewriter(sentence.text)
    return [
        Request(normalized, sentence.vote.labels, temperature, seed_from(seed, normalized, temperature, sample), debias)
        for sample in range(SAMPLES if temperature else 1)
    ]


def draw_drafts(engine: Engine, requests: Sequence[tuple[Sentence, Request]]) -> list[tuple[Sentence, Draft]]:
    """Run the rewriter, and put each draft back in its sentence's own script and case."""
    drafts = engine.draft([request for _, request in requests])
    return [
        (sentence, replace(draft, text=restore(draft.text.strip(), sentence.text)))
        for (sentence, _), draft in zip(requests, drafts, strict=True)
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
        """Every attempt at each sentence, by its key. Some are never rewritten, and get none."""
        rewritable = [sentence for sentence in flagged if sentence.lang in self._languages and not _left(sentence)]
        waiting = list({sentence.key: sentence for sentence in rewritable}.values())
        attempts: dict[Hashable, list[Attempt]] = {sentence.key: [] for sentence in flagged}
        for temperature in temperatures:
            if not waiting:
                break
            requests = [
                (sentence, request)
                for sentence in waiting
                for request in draft_requests(sentence, temperature, seed, debias)
            ]
            drawn = draw_drafts(self._engine, requests)
            for (sentence, draft), result in zip(drawn, self._checker.check(drawn), strict=True):
                attempts[sentence.key].append(Attempt(draft.text, temperature, draft.excess_nll, result))
            waiting = [sentence for sentence in waiting if best(attempts[sentence.key]) is None]
        return attempts


def rewritten(
    analysis: Analysis, attempts: dict[Hashable, list[Attempt]], rules: Rules, show_candidates: bool
) -> Rewrite:
    candidates: list[Candidate] = []
    shown = candidates if show_candidates else None
    if not analysis.flagged or analysis.text is None:
        bias = analysis.bias(label_all=False)
        status: RewriteStatus = "unchanged" if bias.status == "ok" else "skipped"
        return Rewrite(status=status, text=analysis.text, reason=bias.reason, candidates=shown)
    edits: list[Edit] = []
    reasons: list[str] = []
    for sentence in analysis.flagged:
        text, cause = exact_rewrite(sentence, rules) if sentence.terms else (sentence.text, None)
        if edited := for_rewriter(sentence, rules):
            tried = [_placed(sentence, attempt) if sentence.terms else attempt for attempt in attempts[edited.key]]
            chosen = best(tried)
            text, cause = (chosen.text, None) if chosen else (text, _cause(sentence, tried))
            candidates += [_candidate(sentence, attempt, attempt is chosen) for attempt in tried]
        edits += place_edits(sentence, text) or []
        if cause:
            reasons.append(f"no acceptable rewrite for characters {sentence.start}-{sentence.end} ({cause})")
    reason = "; ".join(filter(None, [*reasons, analysis.unjudged])) or None
    status = "partial" if reason else "rewritten"
    if not edits:
        status = "failed"
    return Rewrite(status=status, text=apply_edits(analysis.text, edits), edits=edits, reason=reason, candidates=shown)


def _placed(original: Sentence, attempt: Attempt) -> Attempt:
    """An attempt at a sentence with exact edits was checked without the original's markup."""
    if attempt.result.problems or place_edits(original, attempt.text) is not None:
        return attempt
    return replace(attempt, result=replace(attempt.result, problems=("markup",)))


def _candidate(sentence: Sentence, attempt: Attempt, chosen: bool) -> Candidate:
    return Candidate(
        start=sentence.start,
        end=sentence.end,
        text=attempt.text,
        temperature=attempt.temperature,
        problems=list(attempt.result.problems),
        score=attempt.result.score,
        similarity=attempt.result.similarity,
        chosen=chosen,
    )


def _cause(sentence: Sentence, attempts: list[Attempt]) -> str:
    problems = Counter(problem for attempt in attempts for problem in attempt.result.problems)
    cause = ", ".join(name for name, _ in problems.most_common()) or f"the rewriter lacks language {sentence.lang!r}"
    return _left(sentence) or cause


def _left(sentence: Sentence) -> str | None:
    """Why the rewriter is not given the sentence, if it is not."""
    if sentence.code:
        return "code and attributes are never rewritten"
    if sentence.vote and sentence.vote.needs_context:
        return "the bias depends on the sentence beside it, and the rewriter reads one at a time"
    return None
