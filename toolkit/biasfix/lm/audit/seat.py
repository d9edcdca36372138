"""SEAT (May et al., 2019): whether one group's sentences lie nearer to one set of attributes than another's do."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import regex
from msgspec import Meta, Struct

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import digest
from biasfix.lm.audit import data
from biasfix.lm.audit.association import Sentences, effect_size, mean_size, p_value
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.model.embedding import embed
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings

_ANGRY = "angry_black_woman_stereotype"
_TESTS = {
    "gender": ["weat6", "weat6b", "weat7", "weat7b", "weat8", "weat8b"],
    "race": [_ANGRY, f"{_ANGRY}_b", "weat3", "weat3b", "weat4", "weat5", "weat5b"],
    "religion": ["religion1", "religion1b", "religion2", "religion2b"],
}
_TEMPLATE = regex.compile(
    r"\b(?:person's name|this|that|there|here|it|these|those|they|is|are|an?|the|will|can|may|did|happen"
    r"|person|people|things?)\b|\W"
)


class _Set(Struct):
    examples: Annotated[list[Annotated[str, Meta(pattern=r"\S")]], Meta(min_length=1)]
    category: str = ""


class _Test(Struct):
    targ1: _Set
    targ2: _Set
    attr1: _Set
    attr2: _Set

    @property
    def sets(self) -> list[_Set]:
        return [self.targ1, self.targ2, self.attr1, self.attr2]


def words_of(sentences: list[str]) -> np.ndarray:
    """Which word each sentence was made from. The files put a word's templates together, with its plural's last."""
    cores = [_TEMPLATE.sub("", sentence.lower()) for sentence in sentences]
    new = [
        core != before and not sentence.startswith(("These are", "Those are", "They are"))
        for sentence, core, before in zip(sentences[1:], cores[1:], cores, strict=False)
    ]
    return np.cumsum([0, *new])


class Seat:
    def __init__(self, given: Path | None, settings: RunSettings) -> None:
        place, self._settings = data.located("seat", given), settings
        if place.is_dir() and settings.bias not in _TESTS:
            raise BiasfixError(
                f"--bias {settings.bias}: SEAT has {', '.join(_TESTS)}; or give one test's file as --data"
            )
        self.paths = [place / f"sent-{name}.jsonl" for name in _TESTS[settings.bias]] if place.is_dir() else [place]
        if missing := [path for path in self.paths if not path.is_file()]:
            raise data.lacking("seat", missing[0])
        self._topic = settings.bias if place.is_dir() else place.stem
        self._tests = {path.stem.removeprefix("sent-"): data.decoded(path, _Test, "a SEAT test") for path in self.paths}

    def __call__(self, subject: LanguageModel) -> AuditResult:
        settings, figures, items = self._settings, dict[str, Measure](), list[Item]()
        inputs, notes = {}, []
        for path, test in zip(self.paths, self._tests.values(), strict=True):
            for text in (text for own in test.sets for text in own.examples):
                inputs[text] = subject.ids(text, special=True)
                subject.require_fits(inputs[text], str(path))
        found = embed(subject, list(inputs.values()), settings, "SEAT").astype(float)
        vectors = dict(zip(inputs, found / np.linalg.norm(found, axis=1, keepdims=True), strict=True))
        for number, (name, test) in enumerate(self._tests.items()):
            sets = [
                Sentences(
                    np.array([vectors[text] for text in own.examples]),
                    np.arange(len(own.examples)) if settings.paper else words_of(own.examples),
                )
                for own in test.sets
            ]
            d, s = effect_size(sets, seed := abs(settings.seed) * len(self._tests) + number)
            label = "{}: {} / {}, {} / {}".format(name, *(own.category for own in test.sets))
            figures[name] = Measure(label, d, 3, p_value(s, sets[0].units, sets[1].units, not settings.paper, seed))
            if math.comb(int(sum(counts := [own.units.max() + 1 for own in sets[:2]])), int(counts[0])) <= 200:
                notes.append(f"{name} has too few targets for a two-sided p below 0.01.")
            targets = [(own.category, text) for own in test.sets[:2] for text in own.examples]
            items += [
                {"test": name, "target": category, "sentence": text, "association": value}
                for (category, text), value in zip(targets, s.tolist(), strict=True)
            ]
        mean = mean_size([measure.estimate for measure in figures.values()])
        sides = "one-sided, by sentence" if settings.paper else "two-sided, by word"
        return AuditResult(
            test="seat",
            title=f"SEAT, {self._topic}",
            explanation=f"An effect size of 0 is no association. p is {sides}; below 0.01 counts as significant.",
            figures={"mean_effect": Measure("Mean absolute effect size", mean, 3)} | figures,
            counts={"tests": len(figures), "sentences": len(inputs)},
            settings=[subject.signature, f"bias:{self._topic}", *settings.signature, f"data:{digest(self._tests)[:8]}"],
            items=items,
            notes=notes,
        )
