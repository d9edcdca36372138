"""Putting exact edits and the best candidates into a text, and saying why any flagged sentence stays."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from biasfix.core.records import Candidate, Edit, Rewrite, RewriteStatus
from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.policy import Rules
from biasfix.moderation.rewrite.candidates import Attempt, best, declined, why_not_rewritten
from biasfix.moderation.rewrite.exact import exact_rewrite, for_rewriter
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits

_DECLINED = {"needless": "the flag is too unsure to act on", "impossible": "no honest rewrite exists"}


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
            reasons.append(f"{cause} (characters {sentence.start}-{sentence.end})")
    reason = "; ".join(filter(None, [*reasons, analysis.unjudged])) or None
    status = "partial" if reason else "rewritten"
    confidences = [one.confidence for one in candidates if one.chosen and one.confidence is not None]
    return Rewrite(
        status=status if edits else "failed",
        text=apply_edits(analysis.text, edits),
        edits=edits,
        reason=reason,
        confidence=min(confidences, default=None),
        candidates=shown,
    )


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
        chosen=chosen,
        confidence=attempt.result.confidence,
        surprise=round(attempt.surprise, 3),
    )


def _cause(sentence: Sentence, attempts: list[Attempt]) -> str:
    if not attempts:
        return why_not_rewritten(sentence) or f"the rewriter lacks language {sentence.lang!r}"
    if name := declined(attempts):
        return _DECLINED[name]
    problems = Counter(problem for attempt in attempts for problem in attempt.result.problems)
    return f"no draft was good enough: {', '.join(name for name, _ in problems.most_common())}"
