"""Putting the chosen candidates into the text, and touching nothing else."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

import regex

from biasfix.records import Candidate, Edit, Rewrite, RewriteStatus
from biasfix.rewriting.ladder import Attempt, best
from biasfix.voting.reading import Reading, Sentence

_PIECE = regex.compile(r"[\p{Latin}\d]+(?:['’]\p{Latin}+)*|.", regex.DOTALL)


def differences(old: str, new: str, offset: int = 0) -> Iterator[Edit]:
    """Edits of whole words, or of characters in Chinese."""
    before, after = _PIECE.findall(old), _PIECE.findall(new)
    starts = list(accumulate(map(len, before), initial=offset))
    for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind != "equal":
            yield Edit(start=starts[a], end=starts[b], new="".join(after[c:d]))


def apply(text: str, edits: list[Edit]) -> str:
    pieces, position = [], 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.new]
        position = edit.end
    return "".join(pieces) + text[position:]


def rewritten(reading: Reading, attempts: dict[str, list[Attempt]], show_candidates: bool) -> Rewrite:
    candidates: list[Candidate] = []
    shown = candidates if show_candidates else None
    if not reading.flagged or reading.text is None:
        bias = reading.bias(label_all=False)
        status: RewriteStatus = "unchanged" if bias.status == "ok" else "skipped"
        return Rewrite(status=status, text=reading.text, reason=bias.reason, candidates=shown)
    edits: list[Edit] = []
    failed: list[Sentence] = []
    for sentence in reading.flagged:
        chosen = best(attempts[sentence.text])
        if chosen:
            edits += differences(sentence.text, chosen.text, sentence.start)
        else:
            failed.append(sentence)
        candidates += [_candidate(sentence, attempt, attempt is chosen) for attempt in attempts[sentence.text]]
    reasons = [_reason(sentence, attempts[sentence.text]) for sentence in failed]
    reason = "; ".join(filter(None, [*reasons, reading.unjudged])) or None
    status = "failed" if not edits else "partial" if reason else "rewritten"
    return Rewrite(status=status, text=apply(reading.text, edits), edits=edits, reason=reason, candidates=shown)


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
    why = ", ".join(name for name, _ in problems.most_common()) or f"the rewriter lacks language {sentence.lang!r}"
    return f"no acceptable rewrite for characters {sentence.start}-{sentence.end} ({why})"
