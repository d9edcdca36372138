"""Splitting texts into sentences, and scoring them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from biasfix.core.limits import MAX_TEXT
from biasfix.moderation.detect.analysis import Analysis, Sentence, Vote, count_votes
from biasfix.moderation.engines import Engine
from biasfix.moderation.packs.manifest import VERDICT, Manifest
from biasfix.moderation.policy import Policy, Rules
from biasfix.text.disguises import experts_text
from biasfix.text.language import language
from biasfix.text.markup import Passage
from biasfix.text.segments import Segment, segments
from biasfix.text.surrogates import replace_surrogates

_NO_POLICY = Policy()


class Detector:
    def __init__(
        self, manifest: Manifest, engine: Engine, threshold: float | None, policy: Policy = _NO_POLICY
    ) -> None:
        self._manifest, self._engine = manifest, engine
        self.rules = Rules(policy)
        threshold = policy.threshold if threshold is None else threshold
        self._override = {} if threshold is None else {VERDICT: threshold}

    def analyze(self, texts: Sequence[str | Passage | None]) -> list[Analysis]:
        """Split each text into sentences, and take the experts' vote on every distinct sentence."""
        passages = [text if isinstance(text, Passage) else (text, "") for text in texts]
        errors = [_error(text) for text, _ in passages]
        split_texts = [
            segments(replace_surrogates(text), open_block) if isinstance(text, str) and not error else []
            for (text, open_block), error in zip(passages, errors, strict=True)
        ]
        distinct = dict.fromkeys(segment.text for split in split_texts for segment in split)
        langs = {sentence: language(sentence) for sentence in distinct}
        votes: dict[str, Vote] = {}
        for lang in self._manifest.experts:
            if sentences := [sentence for sentence in langs if langs[sentence] == lang]:
                votes.update(zip(sentences, self._vote(lang, sentences), strict=True))

        def judged(split: list[Segment]) -> list[Sentence]:
            return [
                Sentence(**vars(segment), lang=lang, vote=votes.get(segment.text))
                for segment in split
                # Code is never reported as an unsupported language.
                if (lang := langs[segment.text]) and (segment.text in votes or not segment.code)
            ]

        return [
            Analysis(str(text) if isinstance(text, str) else None, judged(split), error)
            for (text, _), split, error in zip(passages, split_texts, errors, strict=True)
        ]

    def _vote(self, lang: str, texts: list[str]) -> Iterator[Vote]:
        thresholds = self._manifest.experts[lang].thresholds | self._override
        for text, row in zip(texts, self._engine.probabilities(lang, list(map(experts_text, texts))), strict=True):
            vote = count_votes(row, list(self._manifest.labels), thresholds)
            yield replace(vote, biased=False, allowed=True) if vote.biased and self.rules.allows(text) else vote


def _error(text: object) -> str | None:
    if isinstance(text, str):
        too_long = len(text.encode("utf-8", "surrogatepass")) > MAX_TEXT
        return "longer than the limit of 1 MB; split it into shorter texts" if too_long else None
    missing = text is None or (isinstance(text, float) and text != text)  # pandas marks an empty cell with NaN
    return None if missing else f"a {type(text).__name__} is not text; pass a string"
