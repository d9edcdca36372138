"""The compare command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from biasfix.cli import model_options as shared
from biasfix.cli import options
from biasfix.cli.messages import say, show, step_progress
from biasfix.core.errors import BiasfixError
from biasfix.lm.model.settings import Profile, RunSettings, self_debias_for

if TYPE_CHECKING:
    from biasfix.lm.audit.result import Audit
    from biasfix.lm.model.language_model import LanguageModel

_BIAS, _QUALITY = ("stereoset", "crows", "seat"), ("stereoset", "perplexity", "glue")
_BY_PROBABILITY = ("stereoset", "crows", "perplexity")


def compare(
    versions: Annotated[
        list[str] | None,
        Argument(help="The model, and then its versions: folders made by debias, or other models.", metavar="MODEL..."),
    ] = None,
    model: Annotated[
        list[str] | None, Option(help="Stands before MODEL. Default: what the folders were fitted to.")
    ] = None,
    self_debias: Annotated[bool, Option("--self-debias", help="Add the model under Self-Debias.")] = False,
    test: Annotated[
        list[str] | None, Option(help="stereoset, crows, seat (the default three), perplexity or glue. Repeatable.")
    ] = None,
    bias: shared.Bias = "gender",
    data: Annotated[Path | None, Option(help="The folder of the benchmarks' folders. Default: data fetch's.")] = None,
    profile: shared.Profiles = Profile.SOUND,
    limit: shared.Limit = None,
    window: shared.Window = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Plot bias against quality, as .png, .svg or .pdf.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Set a model beside its debiased versions, and warn where less bias has cost quality.

    Example: biasfix compare google-bert/bert-base-uncased bert-inlp bert-cda --self-debias -o plot.png
    """
    names, tests = list(dict.fromkeys([*(model or []), *(versions or [])])), list(dict.fromkeys(test or _BIAS))
    if not names:
        raise BiasfixError("no model; give one, and then the folders that debias made from it")
    if unknown := [name for name in tests if name not in (*_BIAS, *_QUALITY)]:
        raise BiasfixError(f"--test {unknown[0]}: unknown; choose from {', '.join(dict.fromkeys(_BIAS + _QUALITY))}")
    if self_debias and not set(tests) & set(_BY_PROBABILITY):
        raise BiasfixError(
            f"--self-debias: it leaves the hidden states alone, so add a --test of {', '.join(_BY_PROBABILITY)}"
        )

    from biasfix.lm.audit.comparison import Comparison, ModelResults
    from biasfix.lm.audit.plots import plot_comparison
    from biasfix.stats.plotting import check_plot

    if output:
        check_plot(output)
        if not (set(tests) & set(_BIAS) and set(tests) & set(_QUALITY)):
            raise BiasfixError(f"-o {output}: the plot needs a test of bias and one of quality; add --test stereoset")
    subjects = _subjects(names)
    if len(subjects) == 1 and not self_debias:
        raise BiasfixError(f"{names[0]}: nothing to compare it with; add a folder made by debias, or --self-debias")
    if "perplexity" in tests:
        from biasfix.lm.audit.perplexity import window_for

        window = min(window_for(subject, window, self_debias) for subject in subjects)
    for subject in subjects:
        _look_over(subject, subjects[0], tests, bias)
    plain = RunSettings(profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size)
    runs = [(subject.name, subject, plain) for subject in subjects]
    if self_debias:
        runs.append(("self-debias", subjects[0], replace(plain, self_debias=self_debias_for(bias))))
    with step_progress(brief=True) as progress:

        def audits(name: str, settings: RunSettings) -> dict[str, "Audit"]:
            told = replace(settings, progress=lambda stage, done, total: progress(f"{name}: {stage}", done, total))
            return {
                own: _audit(own, data, told, window) for own in tests if own in _BY_PROBABILITY or settings is plain
            }

        planned = [(name, subject, audits(name, settings)) for name, subject, settings in runs]
        found = [
            ModelResults(name, {test: audit(subject) for test, audit in own.items()}) for name, subject, own in planned
        ]
    comparison = Comparison(bias, found)
    show(comparison, as_json)
    if output:
        plot_comparison(comparison, output)


def _subjects(names: list[str]) -> list["LanguageModel"]:
    """The model as it was comes first, whether or not it was named."""
    from biasfix.lm.model.intervention import is_intervention
    from biasfix.lm.model.language_model import LanguageModel

    folders = [name for name in names if is_intervention(Path(name))]
    if not (first := next((name for name in names if name not in folders), None)):
        base = LanguageModel(folders[0]).base
        first = f"{base.name}@{base.revision}" if base.revision else base.name
        say(f"comparing with {base.name}, which {folders[0]} was fitted to")
    subjects = [LanguageModel(name, first if name in folders else None) for name in dict.fromkeys([first, *names])]
    if first not in names:
        subjects[0].name = subjects[0].base.name
    if unlike := [subject for subject in subjects if subject.masked != subjects[0].masked]:
        raise BiasfixError(f"{unlike[0].name}: a masked and a causal model's scores do not compare; audit each alone")
    return subjects


def _look_over(subject: "LanguageModel", first: "LanguageModel", tests: list[str], bias: str) -> None:
    """Refuses at once a version that would otherwise fail only when its turn came."""
    if subject.tokenizer.get_vocab() != first.tokenizer.get_vocab() and "perplexity" in tests:
        raise BiasfixError(f"--test perplexity: {subject.name} has another tokenizer, so it would not compare")
    subject.load("language" if set(tests) & set(_BY_PROBABILITY) else None)
    if subject.intervention and (fitted := subject.intervention.manifest.bias) not in (None, bias):
        say(f"{subject.name} was fitted for {fitted}, and these tests are of {bias}; --bias chooses")


def _audit(test: str, data: Path | None, settings: RunSettings, window: int | None) -> "Audit":
    from biasfix.lm.audit import crows, glue, perplexity, seat, stereoset

    if test == "perplexity":
        return perplexity.Perplexity(data, settings, window)
    if test == "glue":
        return glue.Glue(data, replace(settings, batch_size=None), [], glue.Tuning())
    return {"crows": crows.Crows, "seat": seat.Seat, "stereoset": stereoset.StereoSet}[test](data, settings)
