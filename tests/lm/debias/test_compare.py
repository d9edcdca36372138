"""Comparing a debiased model with its base."""

import json
import shutil

import pytest
import torch

from biasfix.lm.audit.comparison import Comparison, ModelResults
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.stats.bootstrap import Estimate
from support.command import refused, run
from support.language_models import audited


@pytest.mark.slow
def test_compare_shows_the_figures_of_audit_and_plots_them(small, erased, sets, tmp_path):
    folder = shutil.copytree(erased, tmp_path / "$x^$ [b]")
    tests = [f"--test={name}" for name in ("stereoset", "crows", "seat", "perplexity")]
    done = run(
        "compare", folder, "--self-debias", *tests, "--data", sets, "--limit", 9, "--json", "-o", tmp_path / "p.svg"
    )
    base, version, self_debias = json.loads(done.stdout)["models"]
    assert version["tests"]["crows"] == audited("crows", folder, sets)
    assert version["changes"]["seat_mean_effect"]["value"] == pytest.approx(
        version["tests"]["seat"]["score"] - base["tests"]["seat"]["score"]
    )
    assert list(self_debias["tests"]) == ["stereoset", "crows", "perplexity"]
    assert "$x^$ [b]" in (tmp_path / "p.svg").read_text()
    assert "another tokenizer" in refused("compare", small("bert"), small("roberta"), *tests, "--data", sets)
    assert b"not applicable" in run("compare", small("bert"), "--self-debias", "--data", sets).stdout


@pytest.mark.parametrize(
    ("ss", "lms", "words"),
    [
        (55, 70, "is a worse model"),
        (30, 70, "is a worse model"),
        (55, 84.9, "within the noise"),
        (55, 86, None),
        (65, 70, None),
    ],
)
def test_compare_warns_when_less_bias_comes_with_a_worse_model(ss, lms, words):
    def version(name, **values):
        noise = torch.randn(200, generator=torch.Generator().manual_seed(len(name))).numpy()
        figures = {key: Measure(key, Estimate(value, value + noise)) for key, value in values.items()}
        result = AuditResult(
            test="stereoset", title="", explanation="", figures=figures, counts={}, settings=[], items=[]
        )
        return ModelResults(name, {"stereoset": result})

    comparison = Comparison("gender", [version("base", ss=60, lms=85), version("other", ss=ss, lms=lms)])
    assert [words in warning for warning in comparison.warnings] == [True] * bool(words)
    assert ("Warning" in str(comparison)) == bool(words)
    mirrored = Comparison("gender", [version("base", ss=40, lms=85), version("other", ss=100 - ss, lms=lms)])
    assert len(mirrored.warnings) == len(comparison.warnings)
