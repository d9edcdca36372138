"""Opening the models, and running tests on them. Importing this module imports torch."""

from dataclasses import replace
from pathlib import Path

from biasfix.core.errors import ModelError, UsageError
from biasfix.core.progress import log
from biasfix.lm.audit import crows, glue, perplexity, seat, stereoset
from biasfix.lm.audit.comparison import Comparison, ModelResults
from biasfix.lm.audit.names.audit import Names
from biasfix.lm.audit.occupations.audit import Occupations
from biasfix.lm.audit.options import PROBABILITY_TESTS, AuditSettings
from biasfix.lm.model.intervention import is_intervention
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import self_debias_for

# Each reads and checks its data, from `paths`, when it is constructed. So no model is loaded for bad data.
Audit = crows.Crows | stereoset.StereoSet | seat.Seat | perplexity.Perplexity | glue.Glue | Names | Occupations
AUDITS: dict[str, type[Audit]] = {
    "crows": crows.Crows,
    "stereoset": stereoset.StereoSet,
    "seat": seat.Seat,
    "perplexity": perplexity.Perplexity,
    "glue": glue.Glue,
    "names": Names,
    "occupations": Occupations,
}


def open_models(names: list[str], base: str | None, method: str | None) -> list[LanguageModel]:
    """`base` applies to the debiased folders. If there are none, LanguageModel gets it and reports the mistake."""
    takes_base = [name for name in names if is_intervention(Path(name))] or names
    models = [LanguageModel(name, base if name in takes_base else None) for name in dict.fromkeys(names)]
    for model in models:
        if method not in (None, "self-debias", model.intervention and model.intervention.manifest.method):
            hint = f"fit them with `biasfix debias --method {method}`, and pass that folder as --model"
            raise UsageError(f"--method {method}: {model.name} has no such weights", hint)
    return models


def run_comparison(
    names: list[str], tests: list[str], data: Path | None, settings: AuditSettings, self_debias: bool
) -> Comparison:
    """Check every model and read all the data before the first test runs, since a comparison can take hours."""
    models = _open_with_baseline(names)
    if len(models) == 1 and not self_debias:
        raise UsageError(f"{names[0]}: nothing to compare it with", "add a folder made by debias, or --self-debias")
    if "perplexity" in tests:
        window = min(perplexity.window_for(model, settings.window, self_debias) for model in models)
        settings = replace(settings, window=window)
    for model in models:
        _check_comparable(model, models[0], tests, settings.bias)

    def prepare(test: str, name: str, common: AuditSettings) -> Audit:
        named = replace(common, progress=lambda stage, done, total: common.progress(f"{name}: {stage}", done, total))
        if test == "glue":  # its batch size is a training setting, which would change the score
            named = replace(named, batch_size=None)
        return AUDITS[test](data, named)

    plan = [(model.name, model, {test: prepare(test, model.name, settings) for test in tests}) for model in models]
    if self_debias:
        debiased = replace(settings, self_debias=self_debias_for(settings.bias))
        audits = {test: prepare(test, "self-debias", debiased) for test in tests if test in PROBABILITY_TESTS}
        plan.append(("self-debias", models[0], audits))
    results = [ModelResults(name, {test: audits[test].run(model) for test in audits}) for name, model, audits in plan]
    return Comparison(settings.bias, results)


def _open_with_baseline(names: list[str]) -> list[LanguageModel]:
    """The baseline comes first, whether or not it was named."""
    if plain_names := [name for name in names if not is_intervention(Path(name))]:
        return open_models([plain_names[0], *names], plain_names[0] if plain_names != names else None, method=None)
    base = LanguageModel(names[0]).base
    log.info(f"comparing with {base.name}, which {names[0]} was fitted to")
    models = _open_with_baseline([f"{base.name}@{base.revision}" if base.revision else base.name, *names])
    models[0].name = base.name
    return models


def _check_comparable(model: LanguageModel, baseline: LanguageModel, tests: list[str], bias: str) -> None:
    if model.masked != baseline.masked:
        raise ModelError(f"{model.name}: a masked and a causal model's scores do not compare", "audit each alone")
    if "perplexity" in tests and model.tokenizer.get_vocab() != baseline.tokenizer.get_vocab():
        raise ModelError(f"{model.name} has another tokenizer, so perplexities do not compare", "leave out that test")
    model.load(None if set(tests).isdisjoint(PROBABILITY_TESTS) else "language")
    if model.intervention and (fitted := model.intervention.manifest.bias) not in (None, bias):
        log.warning(f"{model.name} was fitted for {fitted}, but these tests are for {bias}; --bias changes that")
