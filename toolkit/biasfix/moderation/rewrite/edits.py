"""Putting the chosen candidates into the text, and touching nothing else."""

from collections import Counter
from collections.abc import Hashable

from biasfix.core.records import Candidate, Edit, Rewrite, RewriteStatus
from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.rewrite.candidates import Attempt, best
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits


def rewritten(analysis: Analysis, attempts: dict[Hashable, list[Attempt]], show_candidates: bool) -> Rewrite:
    candidates: list[Candidate] = []
    shown = candidates if show_candidates else None
    if not analysis.flagged or analysis.text is None:
        bias = analysis.bias(label_all=False)
        status: RewriteStatus = "unchanged" if bias.status == "ok" else "skipped"
        return Rewrite(status=status, text=analysis.text, reason=bias.reason, candidates=shown)
    edits: list[Edit] = []
    failed: list[Sentence] = []
    for sentence in analysis.flagged:
        chosen = best(attempts[sentence.key])
        if chosen:
            edits += place_edits(sentence, chosen.text) or []
        else:
            failed.append(sentence)
        candidates += [_candidate(sentence, attempt, attempt is chosen) for attempt in attempts[sentence.key]]
    reasons = [_reason(sentence, attempts[sentence.key]) for sentence in failed]
    reason = "; ".join(filter(None, [*reasons, analysis.unjudged])) or None
    status = "failed" if not edits else "partial" if reason else "rewritten"
    return Rewrite(status=status, text=apply_edits(analysis.text, edits), edits=edits, reason=reason, candidates=shown)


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


def _reason(sentence: Sentence, attempts: list[Attempt]) -> str:
    problems = Counter(problem for attempt in attempts for problem in attempt.result.problems)
    cause = ", ".join(name for name, _ in problems.most_common()) or f"the rewriter lacks language {sentence.lang!r}"
    cause = "code and attributes are never rewritten" if sentence.code else cause
    return f"no acceptable rewrite for characters {sentence.start}-{sentence.end} ({cause})"
