"""Putting texts before the experts."""

from collections.abc import Sequence

import regex

from biasfix.engines import Engine
from biasfix.packs.manifest import VERDICT, Manifest
from biasfix.reading.rows import MAX_TEXT
from biasfix.splitting.forms import for_experts
from biasfix.splitting.language import language
from biasfix.splitting.sentences import sentences
from biasfix.voting.reading import Reading, Sentence
from biasfix.voting.vote import Vote, count

_SURROGATE = regex.compile(r"\p{Cs}")  # half an emoji, as in a truncated post; no tokenizer takes it


class Panel:
    def __init__(self, manifest: Manifest, engine: Engine, threshold: float | None) -> None:
        self._manifest, self._engine = manifest, engine
        self._override = {} if threshold is None else {VERDICT: threshold}

    def read(self, texts: Sequence[str | None]) -> list[Reading]:
        errors = [_error(text) for text in texts]
        split = [
            _split(text) if isinstance(text, str) and not error else []
            for text, error in zip(texts, errors, strict=True)
        ]
        langs = {sentence: language(sentence) for sentence in {part for parts in split for _, _, part in parts}}
        votes: dict[str, Vote] = {}
        for lang in self._manifest.experts:
            if mine := [sentence for sentence in langs if langs[sentence] == lang]:
                votes.update(zip(mine, self._vote(lang, mine), strict=True))
        return [
            Reading(
                text if isinstance(text, str) else None,
                [Sentence(a, b, part, found, votes.get(part)) for a, b, part in parts if (found := langs[part])],
                error,
            )
            for text, parts, error in zip(texts, split, errors, strict=True)
        ]

    def _vote(self, lang: str, texts: list[str]) -> list[Vote]:
        thresholds = self._manifest.experts[lang].thresholds | self._override
        probabilities = self._engine.probabilities(lang, [for_experts(text) for text in texts])
        return [count(row, list(self._manifest.labels), thresholds) for row in probabilities]


def _split(text: str) -> list[tuple[int, int, str]]:
    text = _SURROGATE.sub("\ufffd", text)
    return [(start, end, text[start:end]) for start, end in sentences(text)]


def _error(text: object) -> str | None:
    if isinstance(text, str):
        too_long = len(text.encode("utf-8", "surrogatepass")) > MAX_TEXT
        return "longer than the limit of 1 MB; split it into shorter texts" if too_long else None
    missing = text is None or (isinstance(text, float) and text != text)  # pandas marks an empty cell with NaN
    return None if missing else f"a {type(text).__name__} is not text; pass a string"
