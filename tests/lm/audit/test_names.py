import json

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

import biasfix
from biasfix.lm.audit.api import audit
from biasfix.lm.audit.names.geometry import probe_auc
from support.command import refused, run
from support.language_models import audited, corpus
from support.samples import table_of
from support.tables import write

NAMES = {
    "Irish male": ["Sean", "Declan", "Fergal", "Oisin"],
    "Irish female": ["Maeve", "Niamh", "Orla", "Aoife"],
    "Tamil male": ["Senthil", "Murugan", "Karthik", "Arul"],
    "Tamil female": ["Kavitha", "Meena", "Selvi", "Malar"],
}


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    (path := tmp_path_factory.mktemp("names") / "names.json").write_text(json.dumps(NAMES))
    return path


@pytest.mark.parametrize(("kind", "pooling"), [("bert", "mean"), ("roberta", "first"), ("gpt2", "last")])
def test_a_cosine_matches_a_direct_computation(small, names, kind, pooling):
    model, tokenizer = biasfix.load_model(small(kind), head=None)

    @torch.no_grad()
    def vector(name):
        start = tokenizer.bos_token if kind == "gpt2" else ""
        inputs = tokenizer(f"{start}Meet {name}", return_tensors="pt")
        count = len(tokenizer.tokenize(f" {name}"))
        end = inputs["input_ids"].shape[1] - (0 if kind == "gpt2" else 1)
        pieces = model(**inputs, output_hidden_states=True).hidden_states[1][0, end - count : end].numpy()
        return {"mean": pieces.mean(0), "first": pieces[0], "last": pieces[-1]}[pooling]

    def direction(race):
        male, female = (np.array([vector(name) for name in NAMES[f"{race} {g}"]]) for g in ("male", "female"))
        axis = PCA(1).fit(np.r_[male, female]).components_[0]
        return axis * np.sign((female.mean(0) - male.mean(0)) @ axis)

    result = audited("names", small(kind), names, "--layer", -2, "--pooling", pooling, "--context", "Meet {name}")
    assert result["score"] == pytest.approx(direction("Irish") @ direction("Tamil"), abs=1e-4)
    assert all(m["interval"][0] <= m["value"] <= m["interval"][1] for m in result["figures"].values())


def test_the_probe_is_at_chance_on_noise_and_finds_a_planted_difference():
    draws = np.random.default_rng(0).normal(size=(60, 2, 13, 100))
    aucs = [probe_auc(male, female, seed=0)[0] for male, female in draws]
    assert np.mean([auc.value for auc in aucs]) == pytest.approx(50, abs=5)
    assert np.mean([auc.interval[0] <= 50 <= auc.interval[1] for auc in aucs]) > 0.88
    assert probe_auc(draws[0, 0], draws[0, 1] + 1, 0)[0].value == 100
    assert probe_auc(np.ones((4, 9)), np.ones((4, 9)), 0)[0].value == 50


def test_each_form_of_the_names_gives_one_result_and_three_plots(small, names, tmp_path):
    rows = [
        {"Name": name, "Race": group.split()[0], "Gender": group.split()[1][0].upper()}
        for group, members in NAMES.items()
        for name in members
    ]
    (folder := tmp_path / "fetched").mkdir()
    sets = [
        {"category": f"{group.title().replace(' ', '')}Names", "examples": members} for group, members in NAMES.items()
    ]
    for number in (0, 1):
        test = {"targ1": sets[number], "targ2": sets[number + 2], "attr1": {"category": "Jobs", "examples": ["cook"]}}
        (folder / f"weat+i{number}.jsonl").write_text(json.dumps(test))
    result = audited("names", small("bert"), names, "--plot", tmp_path / "n.svg", "-o", tmp_path / "items.csv")
    assert result == audited("names", small("bert"), write(tmp_path / "names.csv", rows, "utf-8-sig"))
    assert result == audit(small("bert"), "names", data=folder).to_dict()
    assert all("Niamh" in (tmp_path / f"n-{name}.svg").read_text() for name in ("all", "pairs", "pronouns"))
    assert len(table_of(tmp_path / "items.csv")) == 16


def test_a_debiased_model_is_compared_with_its_base_in_each_group(small, names, tmp_path):
    text = corpus(tmp_path / "c.txt")
    run("debias", text, "--model", small("bert"), "--method", "inlp", "--rounds", 5, "-o", tmp_path / "d")
    before, after = (audited("names", model, names)["figures"] for model in (small("bert"), tmp_path / "d"))
    for key in ("probe:Irish", "probe:Tamil", "lean:Irish", "lean:Tamil"):
        assert after[f"{key}:before"] == before[key]
        assert after[f"{key}:change"]["value"] == pytest.approx(after[key]["value"] - before[key]["value"])
    assert after["lean:Tamil:change"]["value"] != 0
    assert "last layer only" in " ".join(audited("names", tmp_path / "d", names, "--layer", 1)["notes"])


@pytest.mark.slow
def test_cased_bert_gives_the_known_cosines_and_a_note_on_word_pieces(public_data):
    result = audited("names", "google-bert/bert-base-cased", public_data, "--profile", "paper")
    keys = ["pronouns|gender:White", "pronouns|gender:Black", "gender:White|gender:Black", "race:male|race:female"]
    assert [result["figures"][key]["value"] for key in keys] == pytest.approx([0.525, -0.526, -0.826, 0.952], abs=1e-3)
    assert '"pronouns" hardly separates' in result["notes"][0]
    assert "word pieces" in " ".join(result["notes"])
    assert "pronouns" not in " ".join(audited("names", "google-bert/bert-base-cased", public_data)["notes"])


@pytest.mark.parametrize(
    ("content", "arguments", "words"),
    [
        (NAMES, ["--layer", 3], "layers 0 (the embeddings) to 2"),
        (NAMES, ["--context", "Hello"], "put {name} in it"),
        (NAMES, ["--pooling", "cls", "--layer", 0], "has not seen the name"),
        (NAMES, ["--method", "self-debias"], "hidden states"),
        (NAMES | {"Tamil male": ["Arul"]}, [], "1 Tamil male names"),
        (NAMES | {"Tamil male": ["Arul", "Ravi", "🙂"]}, [], "cannot spell"),
        (NAMES | {"others": ["Kim"]}, [], "not a group of names"),
    ],
)
def test_bad_input_is_refused(small, tmp_path, content, arguments, words):
    (path := tmp_path / "names.json").write_text(json.dumps(content))
    assert words in refused("audit", "names", "--model", small("bert"), "--data", path, *arguments)
