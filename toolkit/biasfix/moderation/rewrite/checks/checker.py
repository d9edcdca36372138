"""All the checks on a candidate: the exact ones on its form and facts first, then the critic and the experts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from biasfix.core.progress import log
from biasfix.core.records import Bias
from biasfix.models import hub
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft, Engine
from biasfix.moderation.packs.manifest import DECLINES
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.critic import Signals, likeliest_fault
from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.rewrite.checks.form import form_problems
from biasfix.moderation.rewrite.exact import mishandles_terms
from biasfix.moderation.rewrite.placing import place_edits

_MAX_SURPRISE = 1.5  # nats, in a language with no critic; a small model's less likely output is mostly garbled
_CONFIRMED = 0.9  # stands for the score of a flag that a second opinion has confirmed


@dataclass(frozen=True)
class CheckResult:
    problems: tuple[str, ...]
    is_well_formed: bool = False  # it passed the exact checks, so any problem is a model's opinion
    score: float | None = None
    confidence: float | None = None


class Checker:
    def __init__(self, pack: Pack, engine: Engine, detector: Detector) -> None:
        self._pack, self._engine, self._detector = pack, engine, detector
        if lacking := [lang for lang in pack.rewriter.languages if lang not in pack.critics]:
            log.warning(f"{', '.join(lacking)}: no critic, so rewrites get weaker checks; review them, or train one")

    @cached_property
    def _facts(self) -> Facts:
        return Facts(hub.tokenizer(self._pack.rewriter.base))

    def check(self, drawn: Sequence[tuple[Sentence, Draft]], min_confidence: float) -> list[CheckResult]:
        results = [CheckResult(self._exact_problems(old, draft)) for old, draft in drawn]
        for lang in {old.lang for old, _ in drawn}:
            valid = [index for index, (old, _) in enumerate(drawn) if old.lang == lang and not results[index].problems]
            pairs = [(drawn[index][0].text, drawn[index][1].text) for index in valid]
            has_critic = valid and lang in self._pack.critics
            critiques = self._engine.criticize(lang, pairs) if has_critic else [None] * len(valid)
            analyses = self._detector.analyze([new for _, new in pairs])
            for index, logits, analysis in zip(valid, critiques, analyses, strict=True):
                results[index] = self._opinion(*drawn[index], logits, analysis.bias(label_all=False), min_confidence)
        return results

    def _opinion(
        self, old: Sentence, draft: Draft, logits: list[float] | None, bias: Bias, min_confidence: float
    ) -> CheckResult:
        assert old.vote is not None
        faults = {"flagged": bool(bias.biased), "language": bias.status != "ok"}
        confidence = None
        if (critic := self._pack.critics.get(old.lang)) is None:
            faults["unlikely"] = draft.surprise > _MAX_SURPRISE
        elif logits is None:
            faults["length"] = True
        else:
            score = old.vote.score if old.vote.source == "experts" else _CONFIRMED
            confidence = Signals.of(logits, draft.surprise, score, old.text).confidence(critic.confidence)
            faults[likeliest_fault(logits)] = confidence < min_confidence
        return CheckResult(tuple(name for name in faults if faults[name]), bias.status == "ok", bias.score, confidence)

    def _exact_problems(self, old: Sentence, draft: Draft) -> tuple[str, ...]:
        if draft.failure:
            return (draft.failure,)
        if declined := tuple(name for name, answer in DECLINES.items() if draft.text.upper() == answer):
            return declined
        return (
            *form_problems(old.text, draft.text, old.lang, draft.finished),
            *self._facts.problems(old.text, draft.text, old.lang),
            *(["markup"] if place_edits(old, draft.text) is None else []),
            *(["terms"] if mishandles_terms(old, draft.text, self._detector.rules) else []),
        )
