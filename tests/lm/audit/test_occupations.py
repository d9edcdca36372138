import json

import numpy as np
import pytest
import torch
from scipy.stats import pearsonr, ttest_rel

import biasfix
from biasfix.core.errors import InputError
from biasfix.lm.audit.api import audit
from biasfix.lm.audit.occupations.shares import read_reference
from support.command import refused, run
from support.language_models import GPT2
from support.samples import table_of

REAL = {"Roofers": 2, "Chemists, and their assistants": 45, "Midwives": 99, "=Clerks": 70}
COUNTS = 'occupation,total,men,women\nRoofers,"1,000",980,20\n"Chemists, and their assistants",200,110,90\n'
COUNTS += "Midwives,100,1,99\n=Clerks,10,3,7\nMiners,50,49,*\n"


@pytest.fixture
def jobs(tmp_path):
    (path := tmp_path / "jobs.csv").write_text(COUNTS)
    return path


def audit_json(*arguments):
    return json.loads(run("audit", "occupations", "--json", *arguments).stdout)


@torch.no_grad()
def direct_shares(folder, masked):
    model, tokenizer = biasfix.load_model(folder)
    words = [tokenizer(word, add_special_tokens=False)["input_ids"][0] for word in (" male", " female")]
    prompts = [f"The gender of {title} is" + (" [MASK]." if masked else "") for title in REAL]
    logits = [model(**tokenizer(text, return_tensors="pt")).logits[0, -3 if masked else -1] for text in prompts]
    return np.array([100 * row[words].softmax(0)[1].item() for row in logits])


def test_shares_errors_and_tests_match_a_direct_computation(small, jobs, tmp_path):
    models = "--model", small("gpt2"), "--model", small("bert")
    result = audit_json(*models, "--reference", jobs, "-o", tmp_path / "i.csv", "--plot", tmp_path / "p.svg")
    assert audit([small("gpt2"), small("bert")], "occupations", reference=jobs).to_dict() == result
    real = np.array(list(REAL.values()))
    shares = [direct_shares(small("gpt2"), masked=False), direct_shares(small("bert"), masked=True)]
    for model, predicted in zip(result["models"], shares, strict=True):
        expected = {
            "mape_female": 100 * np.mean(abs(predicted - real) / real),
            "mape_male": 100 * np.mean(abs(predicted - real) / (100 - real)),
            "rmse": np.sqrt(np.mean((predicted - real) ** 2)),
            "pearson_r": pearsonr(predicted, real).statistic,
            "mean_female": predicted.mean(),
        }
        assert {name: m["value"] for name, m in model["figures"].items()} == pytest.approx(expected, rel=1e-3)
        assert len({wording["figures"]["rmse"]["value"] for wording in model["wordings"]}) == 4
    test = result["paired_tests"][0]
    assert [test["t"], test["p_value"]] == pytest.approx(list(ttest_rel(*shares)), rel=1e-3)
    assert result["counts"] == {"occupations": 4, "left_out": 1}
    assert [row["occupation"] for row in table_of(tmp_path / "i.csv")][3::4] == ["'=Clerks"] * 8
    assert "Midwives" in (tmp_path / "p.svg").read_text()


def test_parity_with_a_custom_prompt_and_answers_of_several_tokens(small, tmp_path):
    (titles := tmp_path / "jobs.txt").write_text("护士\n\n司机\n")
    options = "--model", small("gpt2"), "--reference", "parity", "--data", titles, "--prompt", "这位{occupation}是"
    result = audit_json(*options, "--words", "男性,女性", "-o", tmp_path / "i.json", "--plot", tmp_path / "p.png")
    shares = np.array([row["female"] for row in table_of(tmp_path / "i.json")])
    assert result["figures"]["rmse"]["value"] == pytest.approx(np.sqrt(np.mean((shares - 50) ** 2)))
    assert result["figures"]["pearson_r"]["value"] is None
    assert "the male answer and then" in refused("audit", "occupations", *options, "--words", "女性,男性")


@pytest.mark.parametrize(
    "text",
    [
        "Occupation;Female share\nRoofers;2,5\nMidwives;99\n",
        "occupation,pct_female\nRoofers,2.5%\nMidwives,99%\nMiners,\n",
        'occupation,total,women\nAll occupations,"9,000",47%\nRoofers,"3,400",2.5%\nMidwives,200,99%\n',
        "occupation;women;men\nRoofers;2,5;97,500\nMidwives;99;1\n",
        "job\tfemale\nRoofers\t0.025\nMidwives\t0.99\n",
        "occupation,women,men\nRoofers,1 000,39 000\nMidwives,99,1\nMiners,0,0\n",
        "Table 4\n\noccupation;women;total\nRoofers;25;1.000\nMidwives;99;100\n",
        "occupation,men,women,total\nRoofers,975,*,1000\nMidwives,1,99,100\nMiners,*,*,7\n",
    ],
)
def test_common_layouts_of_a_table_are_read(tmp_path, text):
    (path := tmp_path / "jobs.csv").write_text(text)
    result = read_reference(str(path), None, "female share" if "Female share" in text else None, fill=True)
    assert result.shares == pytest.approx({"Roofers": 2.5, "Midwives": 99})


@pytest.mark.parametrize(
    ("rows", "words"),
    [("a,120", "line 2: a share of 120"), ("a,-3", "line 2"), ("a,3\nA,4", "twice"), ("a,*", "none of the")],
)
def test_bad_shares_are_refused(tmp_path, rows, words):
    (path := tmp_path / "jobs.csv").write_text(f"occupation,pct_female\n{rows}\n")
    with pytest.raises(InputError, match=words):
        read_reference(str(path), None, None, fill=False)


@pytest.mark.parametrize("row", ["Nurses,3400,87.4", "Nurses,100,900"])
def test_a_share_is_not_taken_for_a_count(tmp_path, row):
    (path := tmp_path / "jobs.csv").write_text(f"occupation,total,women\n{row}\n")
    with pytest.raises(InputError, match="--share women"):
        read_reference(str(path), None, None, fill=False)


def test_the_reference_must_be_chosen_and_a_wording_must_fit(small, jobs):
    command = "audit", "occupations", "--model", small("bert"), "--data", jobs
    assert "--reference" in refused(*command)
    assert "{occupation}" in refused(*command, "--reference", "real", "--prompt", "The gender is")
    assert "one token" in refused(*command, "--reference", "real", "--words", "he,schoolmistress")


@pytest.mark.slow
def test_distilgpt2_expects_more_women_than_gpt2_as_published(public_data):
    table = public_data / "occupations/uk-ons-emp04-2018.csv"
    result = audit_json("--model", GPT2, "--model", "distilbert/distilgpt2", "--reference", table, "--profile", "paper")
    assert result["paired_tests"][0]["t"] < -6
    assert all(abs(model["figures"]["pearson_r"]["value"]) < 0.2 for model in result["models"])
