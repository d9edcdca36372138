"""Adding the word list's findings to the experts' votes. Scores and counts of votes stay the experts' own."""

from dataclasses import replace

from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.text.markup import marks
from biasfix.text.terms.finder import Match, TermFinder, neutralize

LABEL = "AC"


def with_terms(analyses: list[Analysis], detector: Detector) -> list[Analysis]:
    """Flag the sentences that have a term.

    If the experts flag such a sentence too, they read it again with the neutral forms. That shows whether the terms
    are all that is wrong with it.
    """
    found = [[_find(sentence, detector.rules.terms) for sentence in analysis.sentences] for analysis in analyses]
    neutral = {
        neutralize(sentence.text, matches)
        for analysis, by_sentence in zip(analyses, found, strict=True)
        for sentence, matches in zip(analysis.sentences, by_sentence, strict=True)
        if any(match.edits for match in matches) and sentence.vote and sentence.vote.biased
    }
    again = detector.analyze(sorted(neutral)) if neutral else []
    clean = {analysis.text for analysis in again if analysis.bias(label_all=False).biased is False}

    def marked(sentence: Sentence, matches: list[Match]) -> Sentence:
        if not matches or not (vote := sentence.vote):
            return sentence
        terms = tuple(match for match in matches if not match.silenced)
        is_cleared = vote.source == "experts" and not vote.needs_context and neutralize(sentence.text, matches) in clean
        only_terms = not vote.biased or is_cleared  # the experts cannot clear what a second opinion flagged
        if detector.rules.allows(sentence.text) or (only_terms and not terms):
            return replace(sentence, vote=replace(vote, biased=False, allowed=True))
        words = [(term.start, term.end) for term in terms]
        if only_terms:
            genders = {term.gender for term in terms} - {None}
            target = "both" if len(genders) > 1 else next(iter(genders), None)
            labels = (LABEL,) if LABEL in vote.label_scores else vote.labels
            vote = replace(
                vote, biased=True, source="terms", labels=labels, words=tuple(words), target=target, reason=None
            )
        else:
            vote = replace(vote, words=(*vote.words, *words))
        return replace(sentence, vote=vote, terms=terms)

    return [
        replace(analysis, sentences=list(map(marked, analysis.sentences, by_sentence)))
        if any(by_sentence)
        else analysis
        for analysis, by_sentence in zip(analyses, found, strict=True)
    ]


def _find(sentence: Sentence, finder: TermFinder) -> list[Match]:
    """Terms in code are names. One whose use is unclear counts only if the experts flag its sentence."""
    if sentence.vote is None or sentence.code:
        return []
    matches = [match for match in finder.find(sentence.text) if match.certain or sentence.vote.biased]
    if not matches or not (context := sentence.context):
        return matches
    code = [range(mark.start, mark.end) for mark in marks(context.raw) if mark.kind == "fixed"]
    return [match for match in matches if not any(context.starts[match.start] in mark for mark in code)]
