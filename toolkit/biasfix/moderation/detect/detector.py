"""Putting texts before the experts."""

from collections.abc import Sequence
from dataclasses import replace

import regex

from biasfix.core.limits import MAX_TEXT
from biasfix.moderation.detect.analysis import Analysis, Sentence
from biasfix.moderation.detect.vote import Vote, count
from biasfix.moderation.engines import Engine
from biasfix.moderation.packs.manifest import VERDICT, Manifest
from biasfix.moderation.policy import Policy, Rules
from biasfix.text.language import language
from biasfix.text.markup import Passage
from biasfix.text.normalization import normalize
from biasfix.text.segments import Segment, segments

_SURROGATE = regex.compile(r"\p{Cs}")  # half an emoji, as in a truncated post; no tokenizer takes it
_NO_POLICY = Policy()


class Detector:
    def __init__(
        self, manifest: Manifest, engine: Engine, threshold: float | None, policy: Policy = _NO_POLICY
    ) -> None:
        self._manifest, self._engine, self.rules = manifest, engine, Rules(policy)
        threshold = policy.threshold if threshold is None else threshold
        self._override = {} if threshold is None else {VERDICT: threshold}

    def analyze(self, passages: Sequence[str | Passage | None]) -> list[Analysis]:
        given = [each if isinstance(each, Passage) else (each, "") for each in passages]
        errors = [_error(text) for text, _ in given]
        split = [
            segments(_SURROGATE.sub("\ufffd", text), within) if isinstance(text, str) and not error else []
            for (text, within), error in zip(given, errors, strict=True)
        ]
        langs = {text: language(text) for text in dict.fromkeys(segment.text for own in split for segment in own)}
        votes: dict[str, Vote] = {}
        for lang in self._manifest.experts:
            if mine := [sentence for sentence in langs if langs[sentence] == lang]:
                votes.update(zip(mine, self._vote(lang, mine), strict=True))
        return [
            Analysis(
                text if isinstance(text, str) else None,
                [
                    self._sentence(segment, found, votes.get(segment.text))
                    for segment in own
                    if (found := langs[segment.text])
                    and (segment.text in votes or not segment.code)  # code has no language
                ],
                error,
            )
            for (text, _), own, error in zip(given, split, errors, strict=True)
        ]

    def _sentence(self, segment: Segment, lang: str, vote: Vote | None) -> Sentence:
        if allowed := bool(vote and vote.biased and self.rules.allows(segment.text)):
            vote = vote and replace(vote, biased=False)
        return Sentence(segment.start, segment.end, segment.text, lang, vote, segment.context, segment.code, allowed)

    def _vote(self, lang: str, texts: list[str]) -> list[Vote]:
        thresholds = self._manifest.experts[lang].thresholds | self._override
        probabilities = self._engine.probabilities(lang, [normalize(text) for text in texts])
        return [count(row, list(self._manifest.labels), thresholds) for row in probabilities]


def _error(text: object) -> str | None:
    if isinstance(text, str):
        too_long = len(text.encode("utf-8", "surrogatepass")) > MAX_TEXT
        return "longer than the limit of 1 MB; split it into shorter texts" if too_long else None
    missing = text is None or (isinstance(text, float) and text != text)  # pandas marks an empty cell with NaN
    return None if missing else f"a {type(text).__name__} is not text; pass a string"
