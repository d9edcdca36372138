"""Letting a chat model decide the sentences of which the experts are unsure. Scores stay the experts' own."""

from dataclasses import replace

from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.engines import Engine, Opinion, Query
from biasfix.moderation.policy import Rules

UNSURE = (0.3, 0.75)  # a sentence is sent if it passes from the first score up, or is flagged up to the second


def with_second_opinion(analyses: list[Analysis], engine: Engine, rules: Rules) -> list[Analysis]:
    if (model := engine.adviser) is None:
        return analyses

    def query(sentence: Sentence) -> Query | None:
        vote = sentence.vote
        is_unsure = vote and (vote.score <= UNSURE[1] if vote.biased else vote.score >= UNSURE[0])
        is_sent = is_unsure and not (sentence.code or rules.allows(sentence.text))
        return Query(sentence.text, sentence.before, sentence.after) if is_sent else None

    queries = list(dict.fromkeys(filter(None, (query(one) for analysis in analyses for one in analysis.sentences))))
    opinions: dict[Query | None, Opinion] = dict(zip(queries, engine.advise(queries), strict=True))

    def decided(sentence: Sentence) -> Sentence:
        if (opinion := opinions.get(query(sentence))) is None or (vote := sentence.vote) is None:
            return sentence
        if opinion.biased is None:
            return replace(sentence, vote=replace(vote, reason=f"{model} gave no opinion ({opinion.reason})"))
        labels = tuple(opinion.labels) or vote.labels
        vote = replace(vote, biased=opinion.biased, labels=labels, source=model, reason=f"{model}: {opinion.reason}")
        return replace(sentence, vote=vote)

    return [replace(analysis, sentences=list(map(decided, analysis.sentences))) for analysis in analyses]
