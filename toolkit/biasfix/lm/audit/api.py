"""`audit` and `compare`. They check their arguments before they import torch."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasfix.core.arguments import as_list, public_function, require_choice
from biasfix.core.errors import UsageError
from biasfix.core.extras import require_extra
from biasfix.core.files import StrPath
from biasfix.core.locks import exclusive
from biasfix.core.progress import Progress, no_progress
from biasfix.formats.write.destination import check_output
from biasfix.formats.write.outputs import write_dicts
from biasfix.lm.audit.comparison import BIAS_TESTS, QUALITY_TESTS, Comparison
from biasfix.lm.audit.options import PROBABILITY_TESTS, TEST_OPTIONS, AuditSettings
from biasfix.lm.audit.result import AuditResult
from biasfix.lm.model.intervention import Method
from biasfix.lm.model.settings import Profile, self_debias_for
from biasfix.stats.plotting import check_plot


@public_function
def audit(
    model: StrPath | Iterable[StrPath],
    test: str,
    *,
    data: StrPath | None = None,
    profile: str = "sound",
    method: str | None = None,
    bias_prefix: str | None = None,
    strength: float | None = None,
    base: StrPath | None = None,
    seed: int = 0,
    output: StrPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> AuditResult:
    """Run one test on a masked or causal language model, as `biasfix audit TEST` does.

    `model` is a hub name, a model's folder, or a folder made by `debias`. The occupations test also takes a list.
    `test` is "crows", "stereoset", "seat", "perplexity", "glue", "names" or "occupations".
    The other arguments are the command's options: `--batch-size` is `batch_size`, and `-o` is `output`.
    `options` are those that only some tests take, which `AuditSettings` lists.
    """
    names = as_list(model)
    if test not in TEST_OPTIONS:
        raise UsageError(f"{test}: unknown test", f"choose from {', '.join(TEST_OPTIONS)}")
    if unknown := [name for name in options if name not in TEST_OPTIONS[test]]:
        raise UsageError(f"{test} has no option {unknown[0]}", f"its options include {', '.join(TEST_OPTIONS[test])}")
    if not names or (len(names) > 1 and test != "occupations"):
        raise UsageError(f"{test} got {len(names)} models", "pass one, or use compare for several")
    require_choice("--profile", profile, Profile)
    require_choice("--method", method, ("self-debias", *Method), optional=True)
    settings = AuditSettings(profile=Profile(profile), seed=seed, progress=progress, **options)
    if method == "self-debias":
        if test not in PROBABILITY_TESTS:
            message = f"--method self-debias: it changes the probabilities of words, and {test} uses hidden states"
            raise UsageError(message, f"use it with {', '.join(PROBABILITY_TESTS)}")
        settings = replace(settings, self_debias=self_debias_for(settings.bias, bias_prefix, strength))
    elif bias_prefix is not None or strength is not None:
        raise UsageError("--bias-prefix and --strength are for Self-Debias", "add --method self-debias")
    if output and Path(output).suffix.lower() not in (".jsonl", ".json", ".csv"):
        raise UsageError(f"-o {output}: items cannot be saved in that format", "end the name in .jsonl, .json or .csv")

    require_extra("torch", "audit")
    from biasfix.lm.audit.running import AUDITS, open_models

    prepared = AUDITS[test](Path(data) if data else None, settings)
    if output:
        check_output(Path(output), prepared.paths)
    with exclusive(output), exclusive(settings.plot):
        result = prepared.run(*open_models(names, str(base) if base else None, method))
        if output:
            write_dicts(Path(output), result.items)
    return result


@public_function
def compare(
    models: StrPath | Iterable[StrPath],
    *,
    self_debias: bool = False,
    test: str | Iterable[str] | None = None,
    bias: str = "gender",
    data: StrPath | None = None,
    profile: str = "sound",
    limit: int | None = None,
    window: int | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    output: StrPath | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Run the same tests on a model and on its debiased versions, as `biasfix compare` does.

    The baseline is the first of `models` that `debias` did not make. If there is none, it is their base model.
    The other arguments are the command's options. `output` is the file for a plot of bias against quality.
    """
    names = list(dict.fromkeys(as_list(models)))
    tests = list(dict.fromkeys(as_list(test) or BIAS_TESTS))
    if not names:
        raise UsageError("no model", "pass one, and then the folders that debias made from it")
    for name in tests:
        require_choice("--test", name, dict.fromkeys(BIAS_TESTS + QUALITY_TESTS))
    if not isinstance(self_debias, bool):
        raise UsageError("self_debias: compare takes no settings for it", "pass True, or pass them to audit")
    if self_debias and set(tests).isdisjoint(PROBABILITY_TESTS):
        raise UsageError("--self-debias: it does not change hidden states", "add --test stereoset, crows or perplexity")
    require_choice("--profile", profile, Profile)
    options: dict[str, Any] = {"bias": bias, "limit": limit, "window": window, "batch_size": batch_size}
    settings = AuditSettings(profile=Profile(profile), seed=seed, progress=progress, **options)
    if output:
        check_plot(Path(output))
        if set(tests).isdisjoint(BIAS_TESTS) or set(tests).isdisjoint(QUALITY_TESTS):
            raise UsageError(f"-o {output}: the plot needs a test of bias and one of quality", "add --test stereoset")

    require_extra("torch", "compare")
    from biasfix.lm.audit.running import run_comparison

    with exclusive(output):
        comparison = run_comparison(names, tests, Path(data) if data else None, settings, self_debias)
        if output:
            comparison.plot(Path(output))
    return comparison
