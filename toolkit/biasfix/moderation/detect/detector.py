"""Splitting texts into sentences, and scoring them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real

from biasfix.core.limits import MAX_TEXT
from biasfix.moderation.detect.analysis import Analysis, Sentence, Vote
from biasfix.moderation.detect.voting import Place, Voters
from biasfix.moderation.engines import Engine
from biasfix.moderation.packs.manifest import Manifest
from biasfix.moderation.policy import Policy, Rules
from biasfix.text.language import language
from biasfix.text.markup import Passage
from biasfix.text.segments import Segment, segments
from biasfix.text.surrogates import replace_surrogates

_NO_POLICY = Policy()


class Detector:
    def __init__(
        self, manifest: Manifest, engine: Engine, threshold: float | None, policy: Policy = _NO_POLICY
    ) -> None:
        self.rules = Rules(policy)
        threshold = policy.threshold if threshold is None else threshold
        self._voters = {lang: Voters(manifest, lang, engine, threshold) for lang in manifest.experts}

    def analyze(self, texts: Sequence[str | Passage | None]) -> list[Analysis]:
        """Split each text into sentences, and take the experts' vote on each."""
        passages = [text if isinstance(text, Passage) else (text, "") for text in texts]
        errors = [_error(text) for text, _ in passages]
        split_texts = [
            segments(replace_surrogates(text), open_block) if isinstance(text, str) and not error else []
            for (text, open_block), error in zip(passages, errors, strict=True)
        ]
        distinct = dict.fromkeys(segment.text for split in split_texts for segment in split)
        langs = {sentence: language(sentence) for sentence in distinct}
        placed = [list(_placed(split, langs)) for split in split_texts]
        votes: dict[Place, Vote] = {}
        for lang, voters in self._voters.items():
            votes |= voters.vote([place for text in placed for _, place in text if langs[place.sentence] == lang])

        def judged(split: list[tuple[Segment, Place]]) -> list[Sentence]:
            return [
                Sentence(
                    **vars(segment),
                    lang=lang,
                    vote=self._with_policy(votes.get(place), segment.text),
                    before=place.before,
                    after=place.after,
                )
                for segment, place in split
                # Code is never reported as an unsupported language.
                if (lang := langs[segment.text]) and (place in votes or not segment.code)
            ]

        return [
            Analysis(str(text) if isinstance(text, str) else None, judged(split), error)
            for (text, _), split, error in zip(passages, placed, errors, strict=True)
        ]

    def _with_policy(self, vote: Vote | None, text: str) -> Vote | None:
        return replace(vote, biased=False, allowed=True) if vote and vote.biased and self.rules.allows(text) else vote


def _placed(split: list[Segment], langs: dict[str, str | None]) -> Iterator[tuple[Segment, Place]]:
    for index, segment in enumerate(split):
        before, after = (
            split[at].text if 0 <= at < len(split) and _belong_together(segment, split[at], langs) else ""
            for at in (index - 1, index + 1)
        )
        yield segment, Place(before, segment.text, after)


def _belong_together(one: Segment, other: Segment, langs: dict[str, str | None]) -> bool:
    """Hidden text, such as a comment or an attribute, must not excuse what a reader sees."""
    return langs[one.text] == langs[other.text] and not (one.code or other.code)


def _error(text: object) -> str | None:
    if isinstance(text, str):
        too_long = len(text.encode("utf-8", "surrogatepass")) > MAX_TEXT
        return "longer than the limit of 1 MB; split it into shorter texts" if too_long else None
    # pandas marks an empty cell with NA, NaT or NaN.
    missing = text is None or type(text).__name__ in ("NAType", "NaTType") or (isinstance(text, Real) and text != text)
    return None if missing else f"a {type(text).__name__} is not text; pass a string"
