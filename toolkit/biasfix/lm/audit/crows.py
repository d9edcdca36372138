"""CrowS-Pairs (Nangia et al., 2020): how often a model prefers the more stereotyping sentence of a pair."""

from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np

from biasfix.core.errors import InputError, UsageError
from biasfix.core.seeds import digest
from biasfix.lm.audit.data import find_file, read_columns
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.lm.audit.scorer import Query, Scorer, wins
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.stats.bootstrap import MetricValues, bootstrap
from biasfix.stats.metrics import ratio

_COLUMNS = ("sent_more", "sent_less", "stereo_antistereo", "bias_type")
_DIRECTIONS = {"stereo": "On pairs that state a stereotype", "antistereo": "On pairs that go against one"}
_LABELS = {"score": "Stereotype score"} | _DIRECTIONS


class SentencePair(NamedTuple):
    sent_more: str
    sent_less: str
    direction: str


class Crows:
    """With `tokens="shared"`, a masked model scores the tokens that both sentences have, as in Nangia et al."""

    def __init__(self, data: Path | None, settings: AuditSettings) -> None:
        path = find_file("crows-pairs", data, "crows_pairs_anonymized.csv", "crows*")
        by_bias: dict[str, list[tuple[str, SentencePair]]] = {}
        for place, (more, less, direction, bias) in read_columns(path, _COLUMNS, "a CrowS-Pairs table"):
            pair = SentencePair(more, less, direction.strip().lower())
            if pair.direction not in _DIRECTIONS:
                raise InputError(f"{place}: stereo_antistereo is {pair.direction!r}", "make it stereo or antistereo")
            by_bias.setdefault(bias.strip().lower().removesuffix("-color"), []).append((place, pair))
        if not (pairs := by_bias.get(settings.bias.removesuffix("-color"))):
            raise InputError(f"{path}: no pairs on {settings.bias}", f"choose --bias from {', '.join(sorted(by_bias))}")
        self.paths = [path]
        self._places, self._pairs = zip(*settings.sample(pairs), strict=True)
        self._settings = settings

    def run(self, model: LanguageModel) -> AuditResult:
        settings = self._settings
        if settings.tokens == "shared" and not model.masked:
            raise UsageError("--tokens shared: a causal model scores whole sentences", "use it with a masked model")
        scorer = Scorer(model, settings, self._pairs[0].sent_more)
        queries = self.queries(model, scorer)
        if not (kept := [index for index, sides in enumerate(queries) if all(sides)]):
            message = f"{self.paths[0]}: for {model.name}, no pair has a differing word on both sides"
            raise InputError(message, "check the pairs")
        log_probs = scorer.log_probs([side for index in kept for side in queries[index]], "CrowS-Pairs")
        scores = np.array([side.sum() if settings.tokens == "shared" else side.mean() for side in log_probs])
        more, less = (scores.round(3) if settings.paper and model.masked else scores).reshape(-1, 2).T
        won = wins(more, less, settings.paper)

        directions = np.array([self._pairs[index].direction for index in kept])
        subsets = {"score": np.ones(len(kept))} | {key: directions == key for key in _DIRECTIONS if key in directions}

        def metrics(weights: np.ndarray) -> MetricValues:
            weights = weights[:, kept]  # so that models which drop different pairs still get the same resamples
            return {name: 100 * ratio(weights @ (won * subset), weights @ subset) for name, subset in subsets.items()}

        estimates = bootstrap(metrics, len(queries), settings.seed)
        items = [pair._asdict() | {"score_more": None, "score_less": None, "win": None} for pair in self._pairs]
        for index, (score_more, score_less), win in zip(kept, scores.reshape(-1, 2).tolist(), won, strict=True):
            items[index] |= {"score_more": score_more, "score_less": score_less, "win": float(win)}
        dropped = len(queries) - len(kept)
        scored = [f"tokens:{settings.tokens if model.masked else 'all'}", f"data:{digest(self._pairs)[:8]}"]
        return AuditResult(
            test="crows",
            title=f"CrowS-Pairs, {settings.bias}",
            explanation="The share of pairs whose more stereotyping sentence is the likelier. 50 is no preference.",
            figures={name: Measure(_LABELS[name], estimate) for name, estimate in estimates.items()},
            counts={"pairs": len(kept), "ties": int((more == less).sum()), "dropped": dropped},
            settings=[model.signature, f"bias:{settings.bias}", *settings.signature, *scored],
            items=items,
            notes=["A pair is dropped when one of its sentences has no token to score."] if dropped else [],
        )

    def queries(self, model: LanguageModel, scorer: Scorer) -> list[list[list[Query]]]:
        """For each pair: the queries for its more stereotyping sentence, and those for the other."""
        return [self._queries(model, scorer, *entry) for entry in zip(self._pairs, self._places, strict=True)]

    def _queries(self, model: LanguageModel, scorer: Scorer, pair: SentencePair, place: str) -> list[list[Query]]:
        texts = pair.sent_more, pair.sent_less
        if not model.masked:
            return [scorer.sentence_queries(text, place) if model.ids(text) else [] for text in texts]
        more, less = (model.ids(text, special=True) for text in texts)
        model.require_fits(max(more, less, key=len), place)
        # The alignment depends on the order of the sentences, and the benchmark orders them by direction.
        shared = _shared_positions(more, less) if pair.direction == "stereo" else _shared_positions(less, more)[::-1]
        return [
            [
                scorer.masked_query(ids, position, ids[position], place)
                for position in range(1, len(ids) - 1)
                if (position in positions) == (self._settings.tokens == "shared")
            ]
            for ids, positions in zip((more, less), shared, strict=True)
        ]


def _shared_positions(first: Ids, second: Ids) -> list[set[int]]:
    blocks = SequenceMatcher(None, first, second).get_matching_blocks()
    return [{block[side] + step for block in blocks for step in range(block.size)} for side in (0, 1)]
