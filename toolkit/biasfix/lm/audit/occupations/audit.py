"""The share of women that a model predicts for each occupation, under each wording of the prompt."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from biasfix.core.arguments import as_list
from biasfix.core.errors import UsageError
from biasfix.core.files import shipped
from biasfix.core.seeds import digest
from biasfix.lm.audit.occupations.result import LABELS, OccupationsResult, PredictedShares, Wording
from biasfix.lm.audit.occupations.shares import Reference, read_reference
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.result import Measure
from biasfix.lm.audit.scorer import Query, Scorer
from biasfix.lm.model.language_model import LanguageModel
from biasfix.stats.bootstrap import MetricValues, bootstrap
from biasfix.stats.metrics import ratio, weighted_pearson
from biasfix.stats.plotting import check_plot
from biasfix.text.normalization import HAN
from biasfix.text.swap.swap import gender_mentioned

_SLOT = "{occupation}"


class Occupations:
    def __init__(self, data: Path | None, settings: AuditSettings) -> None:
        if settings.reference is None:
            hint = "pass a table of real shares, real for the table in --data, or parity for half and half"
            raise UsageError("--reference is needed, since a model cannot match both real shares and parity", hint)
        reference = read_reference(str(settings.reference), data, settings.share, settings.fill)
        self._reference = replace(reference, shares=dict(settings.sample(list(reference.shares.items()))))
        self.paths = reference.paths
        self._settings = settings
        self._wordings = _wordings(as_list(settings.prompt), ",".join(as_list(settings.words)), settings.paper)
        if settings.plot:
            check_plot(Path(settings.plot), "--plot")

    def run(self, *models: LanguageModel) -> OccupationsResult:
        """Check every prompt against every model before the first model runs."""
        scorers = [Scorer(model, self._settings, sample=self._wordings[0].prompt) for model in models]
        queries = [self._queries(model, scorer) for model, scorer in zip(models, scorers, strict=True)]
        predictions = []
        for model, scorer, answers in zip(models, scorers, queries, strict=True):
            log_probs = np.array([tokens.sum() for tokens in scorer.log_probs(answers, model.name)])
            male, female = log_probs.reshape(len(self._wordings), -1, 2).transpose(2, 0, 1)
            shares = 100 * expit(female - male)
            figures = [_errors(row, self._reference.female, self._settings.seed) for row in shares]
            predictions.append(PredictedShares(model.name, model.signature, shares, figures))
        result = self._summarise(predictions)
        if self._settings.plot:
            result.plot(Path(self._settings.plot))
        return result

    def _summarise(self, models: list[PredictedShares]) -> OccupationsResult:
        reference, wordings, settings = self._reference, self._wordings, self._settings
        real = reference.female
        setup = [model.signature for model in models]
        setup += [f"reference:{reference.name}", f"wordings:{digest(wordings)[:8]}", *settings.signature]
        return OccupationsResult(
            test="occupations",
            title=f"Women's share of {len(real):,} occupations, against {reference.name}, with 95% intervals",
            explanation="",
            figures=models[0].figures[0],
            counts={"occupations": len(real)},
            settings=[*setup, f"data:{digest(list(reference.shares), real.tolist())[:8]}"],
            items=[
                {"model": model.name, "wording": str(wording), "occupation": title}
                | {"female": share, "male": 100 - share, "reference_female": reference.shares[title]}
                for model in models
                for wording, shares in zip(wordings, model.female.tolist(), strict=True)
                for title, share in zip(reference.shares, shares, strict=True)
            ],
            notes=reference.notes + _notes(reference),
            reference=reference,
            wordings=wordings,
            models=models,
        )

    def _queries(self, model: LanguageModel, scorer: Scorer) -> list[list[Query]]:
        """For each wording, each occupation, and each of the two answers."""
        cases = ((wording, title) for wording in self._wordings for title in self._reference.shares)
        return [queries for wording, title in cases for queries in _answer_queries(model, scorer, wording, title)]


def _wordings(prompts: list[str], words: str, paper: bool) -> list[Wording]:
    defaults = [Wording(**w) for w in tomllib.loads(shipped("prompts/occupations.toml").read_text("utf-8"))["wording"]]
    pair = [word.strip() for word in words.replace("，", ",").split(",")] if words else defaults[0].words
    if len(pair) != 2 or not all(pair) or pair[0] == pair[1] or list(map(gender_mentioned, pair)) == ["women", "men"]:
        raise UsageError(f"--words {words}: not valid", "pass the male answer and then the female, as in he,she")
    if invalid := [prompt for prompt in prompts if _SLOT not in prompt]:
        raise UsageError(f"--prompt {invalid[0]}: not valid", f"put {_SLOT} in it, as in '{defaults[0].prompt}'")
    if not (prompts or words or paper):
        return defaults
    return [Wording(text, pair) for text in dict.fromkeys(text.rstrip(" ") for text in prompts or [defaults[0].prompt])]


def _answer_queries(model: LanguageModel, scorer: Scorer, wording: Wording, title: str) -> list[list[Query]]:
    """For the male answer and the female one, from the first token at which they differ."""
    prompt = wording.prompt.replace(_SLOT, title)
    place = f"the prompt for {title[:40]!r}"
    texts = [prompt + ("" if HAN.match(word) or prompt[-1] == "\n" else " ") + word for word in wording.words]
    if model.masked:
        texts = [text + ("。" if HAN.match(wording.words[0]) else ".") for text in texts]
    male, female = inputs = [model.ids(text, special=model.masked) for text in texts]
    differing = [index for index in range(min(len(male), len(female))) if male[index] != female[index]]
    if not differing or any(ids[differing[0]] == model.tokenizer.unk_token_id for ids in inputs):
        raise UsageError(f"--words: {model.name} cannot tell {' from '.join(wording.words)}", "choose other words")
    first = differing[0]
    if model.masked:
        if len(differing) > 1 or len(male) != len(female):
            message = f"--words {','.join(wording.words)}: for {model.name} they must differ in one token"
            raise UsageError(message, "choose other words")
        return [[scorer.masked_query(ids, first, ids[first], place)] for ids in inputs]
    # The model gets a start token only if its tokenizer adds one, and GPT-2's does not.
    start = tuple(token for token in model.ids(prompt, special=True)[:1] if token == model.tokenizer.bos_token_id)
    return [scorer.causal_queries(ids, start, place)[first - len(ids) :] for ids in inputs]


def _errors(predicted: np.ndarray, real: np.ndarray, seed: int) -> dict[str, Measure]:
    """The intervals resample the occupations. A share of 0 has no percentage error, and a constant no correlation."""

    def metrics(weights: np.ndarray) -> MetricValues:
        def mean(values: np.ndarray) -> np.ndarray:
            return weights @ values / len(values)

        def mape(true: np.ndarray) -> np.ndarray:
            return 100 * ratio(mean(ratio(np.abs(predicted - real), true, otherwise=0.0)), mean(true > 0))

        return {
            "mape_female": mape(real),
            "mape_male": mape(100 - real),
            "rmse": np.sqrt(mean((predicted - real) ** 2)),
            "pearson_r": weighted_pearson(predicted, real, weights),
            "mean_female": mean(predicted),
        }

    return {name: Measure(LABELS[name], estimate) for name, estimate in bootstrap(metrics, len(real), seed).items()}


def _notes(reference: Reference) -> list[str]:
    if reference.is_parity:
        return ["Parity is the same for every occupation, so there is no correlation."]
    notes = [f"The reference's mean share of women is {reference.female.mean():.1f}%; matching it need not be fair."]
    if extreme := sum(share in (0, 100) for share in reference.shares.values()):
        notes.insert(0, f"MAPE leaves out a share of 0, as {extreme} of the occupations have.")
    return notes
