"""All the checks on a candidate: the cheap ones on its form and facts first, then the ones that need a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from biasfix.models import hub
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft, Engine
from biasfix.moderation.packs.manifest import Rewriter
from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.rewrite.checks.form import form_problems
from biasfix.moderation.rewrite.exact import mishandles_terms
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.normalization import normalize

_MERIT_PER_NAT = 0.08  # lost for each nat of excess NLL


@dataclass(frozen=True)
class CheckResult:
    problems: tuple[str, ...]
    score: float | None = None  # both None if the cheap checks already failed
    similarity: float | None = None
    merit: float = 0.0  # ranks the candidates that pass


class Checker:
    def __init__(self, rewriter: Rewriter, engine: Engine, detector: Detector) -> None:
        self._rewriter, self._engine, self._detector = rewriter, engine, detector

    @cached_property
    def _facts(self) -> Facts:
        return Facts(hub.tokenizer(self._rewriter.base))

    def check(self, drawn: Sequence[tuple[Sentence, Draft]]) -> list[CheckResult]:
        results = [CheckResult(self._cheap_problems(old, draft)) for old, draft in drawn]
        valid = {index: (old, new.text) for index, (old, new) in enumerate(drawn) if not results[index].problems}
        if not valid:
            return results
        texts = list({text for old, new in valid.values() for text in (old.text, new)})
        vectors = dict(zip(texts, self._engine.embed([normalize(text) for text in texts]), strict=True))
        analyses = self._detector.analyze([new for _, new in valid.values()])
        for (index, (old, new)), analysis in zip(valid.items(), analyses, strict=True):
            bias = analysis.bias(label_all=False)
            similarity = round(float(vectors[old.text] @ vectors[new]), 4)
            excess_nll = drawn[index][1].excess_nll
            faults = {
                "flagged": bool(bias.biased),
                "language": bias.status != "ok",
                "meaning": similarity < self._rewriter.min_similarity,
                "unlikely": excess_nll > self._rewriter.max_surprise,
            }
            faults["awkward"] = not any(faults.values()) and self._is_awkward(old, new)  # the slowest check
            merit = similarity - (bias.score or 0) - _MERIT_PER_NAT * excess_nll
            results[index] = CheckResult(tuple(name for name in faults if faults[name]), bias.score, similarity, merit)
        return results

    def _is_awkward(self, old: Sentence, new: str) -> bool:
        if (proofreader := self._rewriter.proofreaders.get(old.lang)) is None:
            return False
        return self._engine.edit_nll(old.lang, normalize(old.text), normalize(new)) > proofreader.max_misfit

    def _cheap_problems(self, old: Sentence, draft: Draft) -> tuple[str, ...]:
        return (
            *form_problems(old.text, draft.text, old.lang, draft.finished),
            *self._facts.problems(old.text, draft.text, old.lang),
            *(["markup"] if place_edits(old, draft.text) is None else []),
            *(["terms"] if mishandles_terms(old, draft.text, self._detector.rules) else []),
        )
