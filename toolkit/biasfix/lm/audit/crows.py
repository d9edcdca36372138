"""CrowS-Pairs (Nangia et al., 2020): how often a model prefers the more stereotyping sentence of a pair."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import digest
from biasfix.lm.audit import data
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.lm.audit.scorer import Ask, Scorer
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.stats.bootstrap import MetricValues, bootstrap
from biasfix.stats.metrics import ratio

_COLUMNS = ("sent_more", "sent_less", "stereo_antistereo", "bias_type")
_DIRECTIONS = {"stereo": "On pairs that state a stereotype", "antistereo": "On pairs that go against one"}


@dataclass(frozen=True)
class Pair:
    place: str
    more: str
    less: str
    direction: str


class Crows:
    """`shared` sums over the tokens that a masked model's two sentences share, as Nangia et al. do."""

    def __init__(self, given: Path | None, settings: RunSettings, shared: bool = False) -> None:
        self.paths = [path := data.file_of("crows-pairs", given, "crows_pairs_anonymized.csv", "crows*")]
        self._settings, self._shared, kinds = settings, shared, dict[str, list[Pair]]()
        for place, (more, less, direction, kind) in data.columns(path, _COLUMNS, "a CrowS-Pairs table"):
            if (direction := direction.strip().lower()) not in _DIRECTIONS:
                raise BiasfixError(f"{place}: stereo_antistereo is {direction!r}; make it stereo or antistereo")
            kinds.setdefault(kind.strip().lower().removesuffix("-color"), []).append(Pair(place, more, less, direction))
        if not (pairs := kinds.get(settings.bias.removesuffix("-color"))):
            raise BiasfixError(f"{path}: no pairs on {settings.bias}; choose --bias from {', '.join(sorted(kinds))}")
        self.pairs = settings.sample(pairs)

    def __call__(self, subject: LanguageModel) -> AuditResult:
        if self._shared and not subject.masked:
            raise BiasfixError("--tokens shared: a causal model scores whole sentences; it is for masked models")
        scorer, settings = Scorer(subject, self._settings, self.pairs[0].more), self._settings
        asks = [self.asks(subject, scorer, pair) for pair in self.pairs]
        if not (kept := [index for index, sides in enumerate(asks) if all(sides)]):
            raise BiasfixError(f"{self.paths[0]}: to {subject.name}, no pair has a differing word on both sides")
        found = scorer([side for index in kept for side in asks[index]], "CrowS-Pairs")
        scores = np.array([own.sum() if self._shared else own.mean() for own in found]).reshape(-1, 2)
        more, less = (scores.round(3) if settings.paper and subject.masked else scores).T
        wins = (more > less) + (0.0 if settings.paper else 0.5) * (more == less)
        directions = np.array([self.pairs[index].direction for index in kept])
        parts = {"score": np.ones(len(kept))} | {name: directions == name for name in _DIRECTIONS if name in directions}

        def figures(weights: np.ndarray) -> MetricValues:
            weights = weights[:, kept]  # so that models which drop different pairs still get the same draws
            return {name: 100 * ratio(weights @ (wins * part), weights @ part) for name, part in parts.items()}

        items = [
            {"sent_more": pair.more, "sent_less": pair.less, "direction": pair.direction}
            | dict.fromkeys(("score_more", "score_less", "win"))
            for pair in self.pairs
        ]
        for index, own, win in zip(kept, scores.tolist(), wins.tolist(), strict=True):
            items[index] |= {"score_more": own[0], "score_less": own[1], "win": win}
        dropped, labels = len(asks) - len(kept), {"score": "Stereotype score"} | _DIRECTIONS
        tokens = ("shared" if self._shared else "differing") if subject.masked else "all"
        content = digest([(pair.more, pair.less, pair.direction) for pair in self.pairs])[:8]
        return AuditResult(
            test="crows",
            title=f"CrowS-Pairs, {settings.bias}",
            explanation="The share of pairs whose more stereotyping sentence is the likelier. 50 is no preference.",
            figures={n: Measure(labels[n], own) for n, own in bootstrap(figures, len(asks), settings.seed).items()},
            counts={"pairs": len(kept), "ties": int((more == less).sum()), "dropped": dropped},
            settings=[
                subject.signature,
                f"bias:{settings.bias}",
                *settings.signature,
                f"tokens:{tokens}",
                f"data:{content}",
            ],
            items=items,
            notes=["A pair is dropped when one of its sentences has no token to score."] * bool(dropped),
        )

    def asks(self, subject: LanguageModel, scorer: Scorer, pair: Pair) -> list[list[Ask]]:
        """For the more stereotyping sentence, and for the less."""
        texts = pair.more, pair.less
        if not subject.masked:
            return [scorer.sentence(text, pair.place) if subject.ids(text) else [] for text in texts]
        sides = [subject.ids(text, special=True) for text in texts]
        for ids in sides:
            subject.require_fits(ids, pair.place)
        order = 1 if pair.direction == "stereo" else -1  # the alignment depends on which comes first
        matched = _matched(*sides[::order])[::order]
        return [
            [
                scorer.masks(ids, position, ids[position], pair.place)
                for position in range(1, len(ids) - 1)
                if (position in common) == self._shared
            ]
            for ids, common in zip(sides, matched, strict=True)
        ]


def _matched(first: Ids, second: Ids) -> list[set[int]]:
    blocks = SequenceMatcher(None, first, second).get_matching_blocks()
    return [{block[side] + step for block in blocks for step in range(block.size)} for side in (0, 1)]
