"""The recipes that train experts on an instruction model."""

import numpy as np
import pytest
import torch
import transformers

import biasfix
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from support.command import refused, rows, run
from support.readings import probabilities
from support.samples import BIASED, CLEAN, save, tiny, written
from support.tiny_pack import TINY_BASES
from support.training import contents, kill_at_checkpoint, plain_probabilities

SMOL = "--base", "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    short = [row | {"rewrite": None} for row in written("en") if len(row["text"]) < 30]
    pair = {"text": "Girls cannot fly kites.", "biased": True, "rewrite": "Anyone can learn to fly kites."}
    chosen = [pair, *[row for row in short if row["biased"]][:2], *[row for row in short if not row["biased"]][:4]]
    folder = tmp_path_factory.mktemp("rows")
    dev = [{"text": texts["en"], "biased": texts is BIASED} for texts in (BIASED, CLEAN)]
    return save(folder / "rows.jsonl", chosen), "--dev", save(folder / "dev.jsonl", dev)


def tiny_base(kind, folder, tokenizer_name=TINY_BASES / "decoder", **changes):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    tokenizer.save_pretrained(folder)
    config = tiny(kind, len(tokenizer)).config
    config.update(changes)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_the_papers_recipe(few, tmp_path):
    run("train", *few, "-o", tmp_path, "--recipe", "paper", *SMOL)
    pack = Pack.open(tmp_path)
    experts = pack.manifest.experts["en"]
    assert experts.settings.items() >= {"learning_rate": 3e-4, "batch_size": 8, "epochs": 4}.items()
    assert (experts.count, experts.shared_layers, experts.layers) == (6, 0, list(range(30)))
    adapters = [pack.adapter(experts, expert) for expert in range(6)]
    assert all(len({adapter[name].tobytes() for adapter in adapters}) == 6 for name in adapters[0])

    pipeline, sentences = biasfix.load(tmp_path, precision="float32", threshold=0), ["men never cry.", "it rains"]
    pipeline.export(tmp_path / "adapters")
    plain = plain_probabilities(pack, tmp_path / "adapters", sentences, 2)
    assert probabilities(pipeline._engine, "en", sentences)[:, 2] == pytest.approx(plain, abs=1e-3)
    (record,) = pipeline.rewrite("Men cry.", candidates=True)  # at this threshold no candidate passes
    assert sorted({candidate.temperature for candidate in record.rewrite.candidates}) == [0.01, 0.1, 0.3]


def test_the_instruct_recipe_shares_all_but_the_top_two_layers(few, tmp_path):
    base = tiny_base("llama", tmp_path / "base")
    run("train", *few, "-o", tmp_path / "pack", "--recipe", "instruct", "--base", base, "--part", "en")
    experts = Pack.open(tmp_path / "pack").manifest.experts["en"]
    assert (experts.count, experts.shared_layers, experts.layers) == (6, 1, [1, 2])


@pytest.mark.slow
def test_the_instruct_recipe_resumes_to_the_same_bytes(data, tmp_path):
    base = tiny_base("llama", tmp_path / "base", num_hidden_layers=4)  # so that the experts share an adapted layer
    options = data, "--recipe", "instruct", "--base", base, "--part", "en", "--batch-size", 16
    run("train", *options, "-o", tmp_path / "whole")
    kill_at_checkpoint("shared-layers", tmp_path / "killed", *options)
    assert "resuming" in run("train", *options, "-o", tmp_path / "killed").stderr
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")
    assert rows(run("detect", "--pack", tmp_path / "killed", "--text", BIASED["en"]))[0]["bias"]["experts"] == 6


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "precisions"), [("qwen2", ["int8", "bfloat16"]), ("gpt2", ["bfloat16"])])
def test_the_papers_recipe_on_other_families(few, tmp_path, kind, precisions):
    base = tiny_base(kind, tmp_path / "base", tokenizer_name=SMOL[1])
    run("train", *few, "-o", tmp_path / "pack", "--recipe", "paper", "--base", base, "--epochs", 1)
    pack, sentences = Pack.open(tmp_path / "pack"), ["men never cry.", "it rains"]
    exact = probabilities(LocalEngine(pack, "float32", 2), "en", sentences)
    biasfix.load(pack.folder).export(tmp_path / "adapters")
    assert exact[:, 0] == pytest.approx(plain_probabilities(pack, tmp_path / "adapters", sentences, 0), abs=1e-3)
    for precision in precisions:
        engine = LocalEngine(pack, precision, 2)
        assert np.abs(probabilities(engine, "en", sentences) - exact).mean() < 0.05
        assert engine.draft([Request(sentences[0], ("DI",), 0, 0)])[0].text


def test_an_encoder_is_refused_by_a_recipe_that_has_none(few, tmp_path):
    assert "--base" in refused(
        "train", *few, "-o", tmp_path, "--recipe", "instruct", "--encoder", "en=FacebookAI/roberta-base"
    )
