"""Opening the folder that debias made."""

import json
import shutil

import pytest
import torch

import biasfix
from biasfix.models import hub
from support.command import refused
from support.debiasing import model_output
from support.language_models import tiny_model
from support.samples import ROOT

STORED = ROOT / "tests/stored/interventions-1"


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
def test_a_damaged_intervention_is_never_taken_for_its_base_model(erased, tmp_path, name, change, cause):
    path = shutil.copytree(erased, tmp_path / "copy") / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(biasfix.StoredFileError, match=cause):
        biasfix.load_model(path.parent)


def test_an_intervention_accepts_a_moved_base_model_but_not_other_weights(small, erased, sets, tmp_path):
    moved = shutil.copytree(small("bert"), tmp_path / "moved")
    other = tiny_model(tmp_path / "other", "bert", seed=1)
    assert torch.equal(model_output(erased, base=moved), model_output(erased))
    assert "was fitted to" in refused("audit", "crows", "--model", erased, "--base", other, "--data", sets)
    assert "was fitted to" in refused("compare", other, erased, "--data", sets)


@pytest.mark.parametrize("form", ["projection", "lora", "weights"])
def test_format_1_opens_and_acts_as_when_it_was_saved(form):
    expected = json.loads((STORED / "logits.json").read_bytes())[form]
    assert model_output(STORED / form, base=STORED / "base")[0, 1].tolist() == pytest.approx(expected, abs=1e-4)


def test_tokenizer_settings_that_cannot_be_downloaded_are_an_error(small, monkeypatch):
    """transformers would go on with its default settings, and might split the text differently."""
    folder, fetch = small("bert"), hub.fetch

    def offline(base, name, **options):
        if name == "tokenizer_config.json":
            raise biasfix.DownloadError("not on this machine")
        return fetch(base, name, **options)

    monkeypatch.setattr(hub, "fetch", offline)
    with pytest.raises(biasfix.DownloadError):
        biasfix.load_model(folder)


@pytest.mark.parametrize("shard", ["1GB", "20KB"])
def test_saving_a_loaded_model_keeps_its_projection(small, erased, tmp_path, shard):
    for part in biasfix.load_model(erased):
        part.save_pretrained(tmp_path, max_shard_size=shard)
    assert torch.equal(model_output(tmp_path), model_output(erased))
    assert not torch.equal(model_output(tmp_path), model_output(small("bert")))
    assert "debiased folder" in refused("generate", "--model", tmp_path, "--text", "Hello")
