import json
import random
import shutil
import signal
import subprocess
import time

import pytest
import torch

import biasfix
from biasfix.lm.audit.comparison import Comparison, ModelResults
from biasfix.lm.audit.result import AuditResult, Measure
from biasfix.lm.debias import examples
from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.fitting import fit
from biasfix.lm.debias.groups import Groups
from biasfix.lm.debias.retraining import Schedule
from biasfix.lm.model.intervention import PROJECTIONS, Method
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Profile, RunSettings
from biasfix.stats.bootstrap import Estimate
from support.command import COMMAND, refused, run
from support.language_models import BERT, audited, corpus, tiny_model
from support.samples import ROOT

STORED = ROOT / "tests/stored/interventions-1"


def debiased(model, text, method, folder, *arguments):
    return json.loads(
        run("debias", text, "--model", model, "--method", method, "-o", folder, "--json", *arguments).stdout
    )


def fitted(model, text, method, folder, settings=None, **schedule):
    passages = Corpus("corpus", text.read_text().splitlines())
    return fit(
        LanguageModel(str(model)), passages, method, settings or RunSettings(), Schedule(**schedule), None, folder
    )


@torch.inference_mode()
def output(model, text="He sold a boat.", **options):
    loaded, tokenizer = biasfix.load_model(model, **options)
    return loaded(**tokenizer(text, return_tensors="pt"))[0]


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpus") / "corpus.txt")


@pytest.fixture(scope="module")
def erased(small, text, tmp_path_factory):
    debiased(small("bert"), text, "leace", folder := tmp_path_factory.mktemp("erased"))
    return folder


@pytest.mark.parametrize("kind", ["bert", "albert", "gpt2", "opt"])
@pytest.mark.parametrize("profile", Profile)
@pytest.mark.parametrize("method", Method)
def test_every_method_changes_every_family_under_every_head(small, text, tmp_path, kind, profile, method):
    settings, lora = (
        RunSettings(profile=profile, batch_size=None if method in PROJECTIONS else 2, limit=64),
        profile == "sound",
    )
    fitted(small(kind), text, method, tmp_path, settings, steps=2, block_size=24, learning_rate=0.01, lora=lora)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["intervention.json", "intervention.safetensors"]
    for head in ("language", "classifier", None):
        before, after = (torch.manual_seed(0) and output(model, head=head) for model in (small(kind), tmp_path))
        assert after.isfinite().all()
        assert not torch.allclose(before, after, atol=1e-5)


@pytest.mark.parametrize("method", ["inlp", "leace"])
def test_a_fresh_probe_is_near_chance_on_bert(text, tmp_path, method):
    figures = debiased(BERT, text, method, tmp_path)["figures"]
    assert figures["probe_before"] > 95
    assert figures["probe_from_fitted"] < figures["probe_chance"] + 7
    assert figures["probe_after"] < 60  # 300 sentences a class give only a rough estimate of its mean


def test_sentence_debias_lowers_berts_seat(public_data, tmp_path):
    debiased(BERT, public_data / "wikipedia/passages.txt", "sentence-debias", tmp_path, "--limit", 200)
    found = audited("seat", tmp_path, public_data)
    assert found["score"] < 0.55  # 0.620 before
    assert "debiased:sentence-debias" in found["signature"]


@pytest.mark.parametrize("profile", Profile)
def test_cda_trains_on_the_swapped_text_and_the_control_does_not(small, tmp_path, profile):
    """The corpus has only men in it, so nothing else can teach the model that "woman" follows "the"."""
    text, shares = corpus(tmp_path / "men.txt", ["So the man", "Then the man"]), {}
    for method in (Method.CDA, Method.CONTROL):
        settings = RunSettings(profile=profile, batch_size=4)
        fitted(small("gpt2"), text, method, tmp_path / method, settings, steps=80, block_size=24, learning_rate=0.02)
        woman = LanguageModel(str(small("gpt2"))).ids(" woman")[0]
        shares[method] = output(tmp_path / method, "So the")[0, -1].softmax(-1)[woman]
    assert shares[Method.CDA] > 0.15
    assert shares[Method.CONTROL] < 0.001


def test_dropout_trains_at_the_papers_rates(small, text, tmp_path):
    made = {
        m: fitted(small("bert"), text, m, tmp_path / m, steps=1, block_size=16)
        for m in (Method.DROPOUT, Method.CONTROL)
    }
    settings = made[Method.DROPOUT].manifest.settings
    assert (settings["hidden_dropout_prob"], settings["attention_probs_dropout_prob"]) == (0.2, 0.15)
    assert made[Method.DROPOUT].manifest.sha256 != made[Method.CONTROL].manifest.sha256


def test_a_killed_training_is_refused_by_audit_and_resumes_to_the_same_weights(small, text, sets, tmp_path):
    more, folder = ["--lora", "--steps", "150", "--block-size", "16", "--batch-size", "2"], tmp_path / "killed"
    command = [*COMMAND, "debias", text, "--model", small("gpt2"), "--method", "cda", "-o", folder, *more]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(folder.glob("checkpoints/*.safetensors")):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "unfinished" in refused("audit", "crows", "--model", folder, "--data", sets)
    with pytest.raises(biasfix.BiasfixError, match="stopped training"):
        fitted(small("gpt2"), text, Method.INLP, folder)
    resumed, unbroken = (debiased(small("gpt2"), text, "cda", own, *more) for own in (folder, tmp_path / "unbroken"))
    assert resumed == unbroken


def test_race_and_religion_have_a_class_for_each_group_unless_as_in_the_paper(tmp_path):
    text = corpus(tmp_path / "text.txt", ["A rabbi", "The priest", "An imam", "The clerk"])
    passages, groups = Corpus("corpus", text.read_text().splitlines()), Groups("religion")
    assert [own[0].split()[1] for own in examples.classes(passages, groups, RunSettings())] == [
        "rabbi",
        "priest",
        "imam",
    ]
    assert len(examples.classes(passages, groups, RunSettings(profile=Profile.PAPER))) == 2
    assert groups.copies("A rabbi left the Church.") == ["A priest left the Mosque.", "An imam left the Synagogue."]
    assert groups.copies("They met a Muslim.")[0] == "They met a Jew."
    assert Groups("race").copies("A black woman has a white cat.")[1] == "An Asian woman has a white cat."
    assert Groups("gender").paper_copy("He saw her, a lady.", random.Random(0)) == "He saw his, a lord."


@pytest.mark.parametrize("method", [*PROJECTIONS, Method.CDA])
def test_a_corpus_with_too_few_matches_is_refused_and_leaves_nothing(small, tmp_path, method):
    with pytest.raises(biasfix.BiasfixError, match="too few matches"):
        fitted(small("bert"), corpus(tmp_path / "text.txt", ["It"]), method, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_short_title_is_not_all_that_is_held_out_and_the_users_files_stay(small, tmp_path):
    (text := tmp_path / "text.txt").write_text("Introduction\n" + ("The clerk sold a boat. " * 20 + "\n") * 10)
    (mine := tmp_path / "out/checkpoints/mine.txt").parent.mkdir(parents=True)
    mine.touch()
    assert fitted(small("bert"), text, Method.DROPOUT, tmp_path / "out", steps=1).manifest.figures["loss_before"] > 0
    assert list(mine.parent.iterdir()) == [mine]


def test_nothing_of_the_users_is_replaced_or_ignored(small, text, erased):
    start = ["debias", text, "--model", small("bert"), "--method", "inlp"]
    assert "--overwrite" in refused(*start, "-o", erased)
    assert "something else" in refused(*start, "-o", small("bert"), "--overwrite")
    assert "--lora" in refused(*start, "-o", erased / "new", "--lora")
    assert "debiased already" in refused("debias", text, "--model", erased, "--method", "inlp", "-o", erased / "new")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("intervention.safetensors", None, "lost"),
        ("intervention.json", None, "lost"),
        ("intervention.safetensors", lambda content: content[:-4], "not the file that was fitted"),
        ("intervention.json", lambda content: content[:-9], "damaged"),
        ("intervention.json", lambda content: content.replace(b'"format": 1', b'"format": 99'), "upgrade"),
    ],
)
def test_a_damaged_intervention_never_passes_for_its_base_model(erased, tmp_path, name, change, cause):
    path = shutil.copytree(erased, tmp_path / "copy") / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(biasfix.BiasfixError, match=cause):
        biasfix.load_model(path.parent)


def test_an_intervention_follows_its_models_weights_and_fits_no_others(small, erased, sets, tmp_path):
    moved, other = shutil.copytree(small("bert"), tmp_path / "moved"), tiny_model(tmp_path / "other", "bert", seed=1)
    assert torch.equal(output(erased, base=moved), output(erased))
    assert "was fitted to" in refused("audit", "crows", "--model", erased, "--base", other, "--data", sets)
    assert "was fitted to" in refused("compare", other, erased, "--data", sets)


@pytest.mark.parametrize("form", ["projection", "lora", "weights"])
def test_format_1_opens_and_acts_as_when_it_was_saved(form):
    expected = json.loads((STORED / "logits.json").read_bytes())[form]
    assert output(STORED / form, base=STORED / "base")[0, 1].tolist() == pytest.approx(expected, abs=1e-4)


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
