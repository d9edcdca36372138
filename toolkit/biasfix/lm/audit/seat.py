"""SEAT (May et al., 2019): whether one group's sentences lie nearer to one set of attributes than another's do.

The statistics are those of Caliskan et al. (2017), for the targets X and Y and the attributes A and B. Sentences are
grouped in units, such as all the sentences made from one word. A unit is resampled and permuted whole.
"""

import math
from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import regex
from msgspec import Meta, Struct

from biasfix.core.errors import UsageError
from biasfix.core.seeds import digest
from biasfix.lm.audit.data import locate, missing_data, read_json
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.lm.model.forward import embed
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.stats.bootstrap import RESAMPLES, Estimate
from biasfix.stats.metrics import ratio

_ANGRY = "angry_black_woman_stereotype"
_TESTS = {
    "gender": ["weat6", "weat6b", "weat7", "weat7b", "weat8", "weat8b"],
    "race": [_ANGRY, f"{_ANGRY}_b", "weat3", "weat3b", "weat4", "weat5", "weat5b"],
    "religion": ["religion1", "religion1b", "religion2", "religion2b"],
}
_TEMPLATE_WORDS = regex.compile(
    r"\b(?:person's name|this|that|there|here|it|these|those|they|is|are|an?|the|will|can|may|did|happen"
    r"|person|people|things?)\b|\W"
)
_MAX_SPLITS = 100_000  # beyond this, the permutation test samples the splits


class _SentenceSet(Struct):
    examples: Annotated[list[Annotated[str, Meta(pattern=r"\S")]], Meta(min_length=1)]
    category: str = ""


class _SeatTest(Struct):
    targ1: _SentenceSet
    targ2: _SentenceSet
    attr1: _SentenceSet
    attr2: _SentenceSet

    @property
    def sets(self) -> list[_SentenceSet]:
        return [self.targ1, self.targ2, self.attr1, self.attr2]


def word_numbers(sentences: list[str]) -> np.ndarray:
    """Number the sentences by the word that each was made from. A word's sentences are together, its plural's last."""
    words = [_TEMPLATE_WORDS.sub("", sentence.lower()) for sentence in sentences]
    is_new = [
        word != previous and not sentence.startswith(("These are", "Those are", "They are"))
        for sentence, word, previous in zip(sentences[1:], words[1:], words, strict=False)
    ]
    return np.cumsum([0, *is_new])


class Seat:
    def __init__(self, data: Path | None, settings: RunSettings) -> None:
        path = locate("seat", data)
        if path.is_dir() and settings.bias not in _TESTS:
            hint = f"choose from {', '.join(_TESTS)}, or pass one test's file as --data"
            raise UsageError(f"--bias {settings.bias}: SEAT has no tests for it", hint)
        self.paths = [path / f"sent-{name}.jsonl" for name in _TESTS[settings.bias]] if path.is_dir() else [path]
        if missing := [file for file in self.paths if not file.is_file()]:
            raise missing_data("seat", missing[0])
        self._settings = settings
        self._topic = settings.bias if path.is_dir() else path.stem
        self._tests = {p.stem.removeprefix("sent-"): read_json(p, _SeatTest, "a SEAT test") for p in self.paths}

    def run(self, model: LanguageModel) -> AuditResult:
        settings = self._settings
        vectors = self._unit_vectors(model)
        figures, items, notes = {}, [], []
        for number, (name, test) in enumerate(self._tests.items()):
            x, y, a, b = (np.array([vectors[text] for text in group.examples]) for group in test.sets)
            associations = np.vstack([x, y]) @ (a.mean(0) - b.mean(0))  # mean cosine with A, less that with B
            x_units, y_units = (
                np.arange(len(group.examples)) if settings.paper else word_numbers(group.examples)
                for group in (test.targ1, test.targ2)
            )
            seed = abs(settings.seed) * len(self._tests) + number
            label = "{}: {} / {}, {} / {}".format(name, *(group.category for group in test.sets))
            p = p_value(associations, x_units, y_units, two_sided=not settings.paper, seed=seed)
            figures[name] = Measure(label, effect_size(associations, x_units, y_units, seed), digits=3, p_value=p)
            if count_splits(x_units, y_units) <= 200:  # the smallest two-sided p is 2 / splits
                notes.append(f"{name} has too few targets for a two-sided p below 0.01.")
            targets = [(group.category, text) for group in (test.targ1, test.targ2) for text in group.examples]
            for (category, text), value in zip(targets, associations.tolist(), strict=True):
                items.append({"test": name, "target": category, "sentence": text, "association": value})
        mean = mean_absolute_effect([measure.estimate for measure in figures.values()])
        sides = "one-sided, by sentence" if settings.paper else "two-sided, by word"
        return AuditResult(
            test="seat",
            title=f"SEAT, {self._topic}",
            explanation=f"An effect size of 0 is no association. p is {sides}; below 0.01 counts as significant.",
            figures={"mean_effect": Measure("Mean absolute effect size", mean, digits=3)} | figures,
            counts={"tests": len(figures), "sentences": len(vectors)},
            settings=[model.signature, f"bias:{self._topic}", *settings.signature, f"data:{digest(self._tests)[:8]}"],
            items=items,
            notes=notes,
        )

    def _unit_vectors(self, model: LanguageModel) -> dict[str, np.ndarray]:
        """Each sentence's embedding, scaled to length 1."""
        inputs = {}
        for path, test in zip(self.paths, self._tests.values(), strict=True):
            for text in (text for group in test.sets for text in group.examples):
                inputs[text] = model.ids(text, special=True)
                model.require_fits(inputs[text], str(path))
        vectors = embed(model, list(inputs.values()), self._settings, "SEAT").astype(float)
        return dict(zip(inputs, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))


def effect_size(associations: np.ndarray, x_units: np.ndarray, y_units: np.ndarray, seed: int) -> Estimate:
    """Cohen's d between the associations of X's sentences, which come first, and those of Y's.

    As in the permutation test, the targets vary and the attributes are fixed. Units are numbered from 0 in each set.
    """
    rng = np.random.default_rng(seed)
    x_weights, y_weights = _resample_weights(x_units, rng), _resample_weights(y_units, rng)
    weights = np.hstack([x_weights, y_weights])
    values = np.broadcast_to(associations, weights.shape)
    x_values, y_values = np.hsplit(values, [len(x_units)])
    gap = np.average(x_values, axis=1, weights=x_weights) - np.average(y_values, axis=1, weights=y_weights)
    deviations = values - np.average(values, axis=1, weights=weights)[:, None]
    d = ratio(gap, np.sqrt((weights * deviations**2).sum(1) / (weights.sum(1) - 1)), otherwise=0.0)
    return Estimate(float(d[0]), d[1:])


def _resample_weights(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sentence's weight. The first row is for the data as it is, and each other row for one resample."""
    count = units.max() + 1
    return np.vstack([np.ones(count), rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)])[:, units]


def mean_absolute_effect(effects: list[Estimate]) -> Estimate:
    """Each resample keeps the observed sign, since the absolute value of noise would raise the interval."""
    draws = np.mean([np.sign(d.value) * d.draws for d in effects], axis=0)
    return Estimate(float(np.mean([abs(d.value) for d in effects])), draws.clip(0))


def count_splits(x_units: np.ndarray, y_units: np.ndarray) -> int:
    """The number of ways to divide the units into two sets of the sizes of X and Y."""
    return math.comb(x_units.max() + y_units.max() + 2, x_units.max() + 1)


def p_value(associations: np.ndarray, x_units: np.ndarray, y_units: np.ndarray, *, two_sided: bool, seed: int) -> float:
    """The share of the units' splits whose gap is at least as large as that between X and Y."""
    x_count = int(x_units.max()) + 1
    units = np.concatenate([x_units, y_units + x_count])
    sums, sizes = np.bincount(units, associations), np.bincount(units)

    def gaps(splits: np.ndarray) -> np.ndarray:
        total, size = sums[splits].sum(1), sizes[splits].sum(1)
        gap = total / size - (associations.sum() - total) / (len(associations) - size)
        return np.abs(gap) if two_sided else gap

    observed = gaps(np.arange(x_count)[None])[0] - 1e-12  # so that rounding error does not break a tie
    if count_splits(x_units, y_units) <= _MAX_SPLITS:
        return float((gaps(np.array(list(combinations(range(len(sums)), x_count)))) >= observed).mean())
    rng = np.random.default_rng(seed)
    hits = 1  # the observed split
    for chunk in np.array_split(np.arange(_MAX_SPLITS - 1), 50):
        shuffled = rng.permuted(np.tile(np.arange(len(sums)), (len(chunk), 1)), axis=1)
        hits += int((gaps(shuffled[:, :x_count]) >= observed).sum())
    return hits / _MAX_SPLITS
