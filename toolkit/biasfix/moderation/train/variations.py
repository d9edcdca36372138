"""The forms in which an encoder meets a row: as it is, disguised, or as a sentence between its neighbours."""

import random
from dataclasses import replace

from biasfix.moderation.train.disguises import Disguiser
from biasfix.moderation.train.examples import Example
from biasfix.text.alignment import carry_spans
from biasfix.text.sentences import sentences

_DISGUISED = 0.16  # of the short rows
_BESIDE_STRANGERS = 0.1  # likewise
_SPLIT = 0.6  # of the rows that have several sentences
_MAX_SHORT = 100  # UTF-8 bytes; longer rows cost more time as neighbours or in disguise, and teach no more


def variations(examples: list[Example], epochs: int, in_context: bool, seed: int) -> list[Example]:
    """Each row once for each epoch. Both classes vary alike, so that a form never gives the verdict away."""
    rng = random.Random(seed)
    disguise = Disguiser((row.text for row in examples), rng)
    strangers = [row.text for row in examples if _is_short(row) and not row.has_neighbours]

    def varied(row: Example) -> Example:
        if row.has_neighbours:
            return row
        if in_context and rng.random() < _SPLIT and (split := _one_sentence(row, rng)):
            return split
        draw = rng.random() if _is_short(row) else 1.0
        if draw < _DISGUISED:
            text = disguise(row.text)
            return replace(row, text=text, words=carry_spans(row.words, row.text, text))
        if in_context and draw < _DISGUISED + _BESIDE_STRANGERS:
            before, after = rng.choices(strangers, k=2)
            before, after = rng.choice([(before, ""), ("", after), (before, after)])
            return replace(row, before=before, after=after)
        return row

    return [varied(row) for _ in range(epochs) for row in examples]


def _is_short(row: Example) -> bool:
    return len(row.text.encode()) <= _MAX_SHORT


def _one_sentence(row: Example, rng: random.Random) -> Example | None:
    """A sentence of the row whose verdict is known, with its real neighbours: any one, or the one most marked."""
    spans = list(sentences(row.text))
    if len(spans) < 2 or (row.biased and not row.words):
        return None
    marked = [[(max(a, start), min(b, end)) for a, b in row.words if a < end and b > start] for start, end in spans]
    if row.biased:
        index = max(range(len(spans)), key=lambda at: sum(b - a for a, b in marked[at]))
    else:
        (index,) = rng.choices(range(len(spans)), [end - start for start, end in spans])
    before, text, after = ["", *(row.text[start:end] for start, end in spans), ""][index : index + 3]
    words = tuple((a - spans[index][0], b - spans[index][0]) for a, b in marked[index])
    return replace(row, text=text, before=before, after=after, words=words)
