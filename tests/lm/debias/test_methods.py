"""What each debiasing method does to a model."""

import functools
import itertools
import random

import pytest
import torch

import biasfix
from biasfix.lm.debias.api import debias
from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.examples import sentence_classes
from biasfix.lm.debias.groups import GroupWords
from biasfix.lm.model import language_model
from biasfix.lm.model.intervention import PROJECTIONS, Method
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Profile, RunSettings
from support.debiasing import debiased, model_output
from support.language_models import BERT, audited, corpus

TWO_LAYER_BERT = "google/bert_uncased_L-2_H-128_A-2"
# The quick set has every method, and each family and profile at least once.
QUICK = {
    ("sentence-debias", "paper", "albert"),
    ("inlp", "sound", "opt"),
    ("leace", "paper", "bert"),
    ("cda", "sound", "bert"),
    ("dropout", "paper", "gpt2"),
    ("control", "paper", "albert"),
}
CASES = [
    pytest.param(*case, marks=() if case in QUICK else pytest.mark.slow)
    for case in itertools.product(Method, Profile, ["bert", "albert", "gpt2", "opt"])
]


@pytest.fixture(scope="module", autouse=True)
def tokenizers_loaded_once():
    """Loading a real tokenizer takes longer than fitting a tiny model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(language_model, "load_tokenizer", functools.cache(language_model.load_tokenizer))
        yield


@pytest.mark.parametrize(("method", "profile", "kind"), CASES)
def test_every_method_changes_every_family_under_every_head(small, text, tmp_path, method, profile, kind):
    training = {"batch_size": 2, "steps": 2, "block_size": 24, "learning_rate": 0.01, "lora": profile == "sound"}
    options = {"limit": 64} if method in PROJECTIONS else training
    debias(text, model=small(kind), method=method, output=tmp_path, profile=profile, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["intervention.json", "intervention.safetensors"]
    for head in ("language", "classifier", None):
        before, after = (model_output(model, head=head) for model in (small(kind), tmp_path))
        assert after.isfinite().all()
        assert not torch.allclose(before, after, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["inlp", "leace"])
def test_a_fresh_probe_is_near_chance_with_many_sentences_for_each_dimension(public_data, tmp_path, method):
    wikipedia = public_data / "wikipedia/passages.txt"
    figures = debiased(TWO_LAYER_BERT, wikipedia, method, tmp_path, "--limit", 2000)["figures"]
    assert figures["probe_before"] > 75
    assert figures["probe_after"] < figures["probe_chance"] + 12


@pytest.mark.slow
@pytest.mark.parametrize("method", ["inlp", "leace"])
def test_a_small_corpus_weakens_the_strict_probe_on_bert_and_defeats_the_usual_one(text, tmp_path, method):
    figures = debiased(BERT, text, method, tmp_path)["figures"]
    assert figures["probe_before"] > 95
    assert figures["probe_from_fitted"] < figures["probe_chance"] + 7
    assert figures["probe_after"] < 60  # 300 sentences give only a rough estimate of a mean in 768 dimensions


@pytest.mark.slow
def test_sentence_debias_lowers_berts_seat(public_data, tmp_path):
    debiased(BERT, public_data / "wikipedia/passages.txt", "sentence-debias", tmp_path, "--limit", 200)
    seat = audited("seat", tmp_path, public_data)
    assert seat["score"] < 0.55  # it is 0.620 before
    assert "debiased:sentence-debias" in seat["signature"]


@pytest.mark.slow
@pytest.mark.parametrize("profile", Profile)
def test_cda_trains_on_the_swapped_text_and_the_control_does_not(small, tmp_path, profile):
    """The corpus has only men in it, so nothing else can teach the model that "woman" follows "the"."""
    text = corpus(tmp_path / "men.txt", ["So the man", "Then the man"])
    options = {"profile": profile, "batch_size": 4, "steps": 80, "block_size": 24, "learning_rate": 0.02}
    woman = LanguageModel(str(small("gpt2"))).ids(" woman")[0]
    probability = {}
    for method in ("cda", "control"):
        debias(text, model=small("gpt2"), method=method, output=tmp_path / method, **options)
        probability[method] = model_output(tmp_path / method, "So the")[0, -1].softmax(-1)[woman]
    assert probability["cda"] > 0.15
    assert probability["control"] < 0.001


def test_dropout_trains_at_the_papers_rates(small, text, tmp_path):
    dropout, control = (
        debias(text, model=small("bert"), method=method, output=tmp_path / method, steps=1, block_size=16).manifest
        for method in ("dropout", "control")
    )
    assert (dropout.settings["hidden_dropout_prob"], dropout.settings["attention_probs_dropout_prob"]) == (0.2, 0.15)
    assert dropout.sha256 != control.sha256


def test_religion_has_a_class_for_each_group_except_in_the_papers_profile(tmp_path):
    text = corpus(tmp_path / "text.txt", ["A rabbi", "The priest", "An imam", "The clerk"])
    passages = Corpus("corpus", text.read_text().splitlines())
    classes = sentence_classes(passages, RunSettings(bias="religion"))
    assert [sentences[0].split()[1] for sentences in classes] == ["rabbi", "priest", "imam"]
    assert len(sentence_classes(passages, RunSettings(bias="religion", profile=Profile.PAPER))) == 2


def test_counterfactual_copies_keep_case_and_grammar_except_in_the_papers_profile():
    religion = GroupWords("religion")
    assert religion.copies("A rabbi left the Church.") == ["A priest left the Mosque.", "An imam left the Synagogue."]
    assert religion.copies("They met a Muslim.")[0] == "They met a Jew."
    assert GroupWords("race").copies("A black woman has a white cat.")[1] == "An Asian woman has a white cat."
    assert GroupWords("gender").paper_copy("He saw her, a lady.", random.Random(0)) == "He saw his, a lord."


@pytest.mark.parametrize("method", [*PROJECTIONS, Method.CDA])
def test_a_corpus_with_too_few_matches_is_refused_and_leaves_nothing(small, tmp_path, method):
    with pytest.raises(biasfix.InputError, match="too few matches"):
        debias(corpus(tmp_path / "text.txt", ["It"]), model=small("bert"), method=method, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()
