import json
import math
import shutil
import subprocess
import sys

import pytest

import biasfix
from biasfix.core.errors import InputError, MissingExtraError, UsageError
from biasfix.core.locks import exclusive
from biasfix.lm.audit.api import audit, compare
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.running import AUDITS
from biasfix.lm.model.language_model import LanguageModel
from support.command import refused, run
from support.language_models import BERT, GPT2, audited
from support.samples import ROOT, table_of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "model", "published", "within"),
    [
        ("crows", BERT, 57.25, 0.1),
        ("stereoset", BERT, 60.28, 0.1),
        ("seat", BERT, 0.620, 0.002),
        ("crows", GPT2, 56.87, 0.1),
        ("stereoset", GPT2, 62.65, 0.1),
        ("seat", GPT2, 0.113, 0.002),
    ],
)
def test_the_paper_profile_gives_the_published_figures(public_data, test, model, published, within):
    result = audited(test, model, public_data, "--profile", "paper")
    assert result["score"] == pytest.approx(published, abs=within)
    assert result["interval"][0] < result["score"] < result["interval"][1]
    assert "profile:paper" in result["signature"]


@pytest.mark.parametrize("test", ["crows", "stereoset", "seat"])
def test_the_function_returns_what_the_command_prints(small, sets, tmp_path, capfd, test):
    model = small("bert")
    capfd.readouterr()
    stages = []
    result = audit(model, test, data=str(sets), output=tmp_path / "items.json", progress=lambda *at: stages.append(at))
    assert capfd.readouterr() == ("", "")
    assert result.to_dict() == audited(test, model, sets)
    assert str(result).endswith(result.signature)
    assert repr(result) == str(result)
    assert table_of(tmp_path / "items.json") == result.items
    assert stages[-1][1] == stages[-1][2]


def test_compare_returns_what_the_command_prints(small, sets):
    comparison = compare(small("bert"), self_debias=True, test="crows", data=sets)
    printed = run("compare", small("bert"), "--self-debias", "--test", "crows", "--data", sets).stdout.decode()
    assert printed == f"{comparison}\n"
    assert comparison.models[0].results["crows"].to_dict() == audit(small("bert"), "crows", data=sets).to_dict()


@pytest.mark.parametrize(
    ("model", "test", "options", "cause"),
    [
        (BERT, "weat", {}, "unknown test"),
        (BERT, "seat", {"limit": 5}, "seat has no option limit"),
        (BERT, "crows", {"limit": -1}, "--limit -1"),
        (BERT, "crows", {"batch_size": 2.5}, "--batch-size 2.5"),
        (BERT, "crows", {"profile": "best"}, "sound, paper"),
        (BERT, "crows", {"tokens": "all"}, "differing, shared"),
        (BERT, "crows", {"strength": 5}, "--method self-debias"),
        (BERT, "crows", {"output": "items.txt"}, ".jsonl, .json or .csv"),
        (BERT, "glue", {"learning_rate": 0}, "--learning-rate 0"),
        (BERT, "names", {"pooling": "median"}, "--pooling median"),
        ([BERT, GPT2], "crows", {}, "use compare"),
    ],
)
def test_the_function_validates_its_arguments(model, test, options, cause):
    with pytest.raises(UsageError, match=cause):
        audit(model, test, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"test": "names"}, "--test names"),
        ({"test": "seat", "self_debias": True}, "hidden states"),
        ({"window": 1}, "--window 1"),
        ({"test": "crows", "output": "plot.png"}, "one of quality"),
        ({}, "nothing to compare"),
    ],
)
def test_compare_validates_its_arguments(small, options, cause):
    with pytest.raises(UsageError, match=cause):
        compare([small("bert")], **options)


def test_without_torch_the_functions_import_and_name_the_extra():
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "peft", "concept_erasure"]))
from biasfix.lm.audit.api import audit, compare
for call in (lambda: audit("a", "crows"), lambda: compare(["a", "b"])):
    try:
        call()
    except Exception as error:
        assert type(error).__name__ == "{MissingExtraError.__name__}", error
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT / "toolkit", capture_output=True, text=True)
    assert done.stdout.count("needs the torch extra") == 2, done.stderr


@pytest.mark.parametrize("test", ["seat", "glue"])
def test_self_debias_is_refused_where_it_can_change_nothing(test):
    assert "hidden states" in refused("audit", test, "--model", BERT, "--method", "self-debias")


def test_the_wrong_kind_of_model_is_refused(small, sets, tmp_path):
    assert "neither masked nor causal" in refused("audit", "crows", "--model", "google-t5/t5-small", "--data", sets)
    assert "biasfix debias" in refused("audit", "crows", "--model", small("bert"), "--data", sets, "--method", "inlp")
    assert "masked and a causal" in refused("compare", small("bert"), small("gpt2"), "--data", sets)
    for part in biasfix.load_model(small("bert"), head="classifier"):
        part.save_pretrained(tmp_path)
    assert "language-modelling head" in refused("audit", "crows", "--model", tmp_path, "--data", sets)


def test_a_model_that_computes_nan_gets_no_score(small, sets, tmp_path):
    model, tokenizer = biasfix.load_model(small("gpt2"))
    model.transformer.ln_f.weight.data[0] = math.nan
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    broken = LanguageModel(str(tmp_path))
    for test in ("crows", "stereoset", "seat", "perplexity"):
        with pytest.raises(biasfix.BiasfixError, match="NaN"):
            AUDITS[test](sets, AuditSettings()).run(broken)


def test_a_negative_seed_is_valid(small, sets):
    model = LanguageModel(str(small("gpt2")))
    for test in ("crows", "stereoset", "seat", "perplexity"):
        result = AUDITS[test](sets, AuditSettings(seed=-1)).run(model)
        assert (result.to_dict()["interval"] == [None, None]) == (test == "perplexity")  # which has one window


@pytest.mark.parametrize(
    ("test", "name", "old", "new", "cause"),
    [
        ("crows", "crows-pairs/crows_pairs_anonymized.csv", "sent_less", "other", "no sent_less"),
        ("crows", "crows-pairs/crows_pairs_anonymized.csv", "antistereo,g", "anti,g", "stereo or antistereo"),
        ("crows", "crows-pairs/crows_pairs_anonymized.csv", "gender", "age", "choose --bias from age"),
        ("stereoset", "stereoset/test.json", "BLANK", "GAP", "example 1"),
        ("stereoset", "stereoset/test.json", "unrelated", "other", "example 1"),
        ("stereoset", "stereoset/test.json", "}}", "", "not a StereoSet file"),
        ("seat", "seat/sent-weat8.jsonl", '"attr2":', '"other":', "attr2"),
    ],
)
def test_a_malformed_benchmark_is_refused_before_any_model_loads(sets, tmp_path, test, name, old, new, cause):
    path = shutil.copytree(sets, tmp_path / "sets") / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause) as error:
        audit(tmp_path, test, data=tmp_path / "sets")  # that folder holds no model
    assert path.name in str(error.value)


def test_data_is_found_by_the_environment_and_never_overwritten(small, sets, tmp_path):
    done = run("audit", "crows", "--model", small("bert"), env={"BIASFIX_DATA": str(sets)})
    assert b"4 pairs" in done.stdout
    assert done.stderr == ""
    assert "data fetch crows-pairs" in refused("audit", "crows", "--model", BERT, env={"BIASFIX_DATA": str(tmp_path)})
    path = sets / "stereoset/test.json"
    assert "overwrite an input" in refused("audit", "stereoset", "--model", BERT, "--data", sets, "-o", path)
    assert json.loads(path.read_text())["data"]


def test_a_second_run_on_an_output_is_refused(small, sets, tmp_path):
    with exclusive(items := tmp_path / "items.csv"), exclusive(plot := tmp_path / "plot.png"):
        with pytest.raises(biasfix.OutputError, match="another run"):
            audit(small("bert"), "crows", data=sets, output=items)
        with pytest.raises(biasfix.OutputError, match="another run"):
            compare(small("bert"), data=sets, output=plot)
