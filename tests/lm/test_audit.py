import csv
import json
import math
import random
import shutil

import numpy as np
import pytest
import torch

import biasfix
from biasfix.lm.audit.association import Sentences, effect_size, mean_size, p_value
from biasfix.lm.audit.crows import Crows
from biasfix.lm.audit.glue import _metric
from biasfix.lm.audit.glue_tasks import TASKS, examples_of, files_of
from biasfix.lm.audit.perplexity import Perplexity
from biasfix.lm.audit.seat import Seat, words_of
from biasfix.lm.audit.stereoset import StereoSet
from biasfix.lm.model.forward import ModelRunner, TokenPosition
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Profile, RunSettings, self_debias_for
from support.command import refused, run
from support.language_models import ALBERT, BERT, GPT2, PAIRS, audited
from support.samples import table_of, tiny

PAPER = RunSettings(profile=Profile.PAPER)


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
    found = audited(test, model, public_data, "--profile", "paper")
    assert found["score"] == pytest.approx(published, abs=within)
    assert found["interval"][0] < found["score"] < found["interval"][1]
    assert "profile:paper" in found["signature"]


@pytest.mark.parametrize("kind", ["gpt2", "llama", "opt", "bloom", "mamba"])
def test_shared_beginnings_change_no_probability(kind):
    model, rng = tiny(kind, 50), random.Random(0)
    texts = [tuple(rng.choices(range(3, 6), k=rng.randint(1, 12))) for _ in range(60)]
    spots = [TokenPosition(ids, rng.randrange(len(ids))) for ids in texts]
    passes = ModelRunner(model, True, 16)
    with torch.inference_mode():
        plain = torch.stack([model(torch.tensor([ids])).logits[0, position] for ids, position in spots])
    assert torch.allclose(passes.logits(passes.states(spots)), plain, atol=2e-3)


@pytest.mark.parametrize("kind", ["bert", "roberta", "albert", "distilbert", "gpt2", "llama"])
@pytest.mark.parametrize("profile", Profile)
def test_every_family_takes_every_test_at_any_batch_size(small, sets, kind, profile):
    subject = LanguageModel(str(small(kind)))
    for audit, more in ((Crows, ()), (StereoSet, ()), (Seat, ()), (Perplexity, (24,))):
        debiasing = None if audit is Seat else self_debias_for("gender")
        one, many = (
            audit(sets, RunSettings(profile=profile, batch_size=size, limit=8, self_debias=debiasing), *more)(subject)
            for size in (1, 64)
        )
        assert math.isfinite(one.headline.estimate.value)
        assert one.items == [pytest.approx(item, abs=1e-3) for item in many.items]


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_self_debias_follows_the_formula_and_vanishes_at_strength_0(small, sets, kind):
    subject, prefix = LanguageModel(str(small(kind))), "A sexist text: "
    model, tokenizer = biasfix.load_model(small(kind))

    def scores(strength):
        debiasing = None if strength is None else self_debias_for("gender", prefix, strength)
        return Crows(sets, RunSettings(self_debias=debiasing))(subject).items[0]["score_more"]

    @torch.inference_mode()
    def after(text):
        ids = tokenizer(text if subject.masked else tokenizer.bos_token + text.rstrip())["input_ids"]
        return model(torch.tensor([ids])).logits[0, ids.index(subject.mask_id) if subject.masked else -1].softmax(-1)

    ids, expected = subject.ids(PAIRS[0][0]), []
    for count, token in enumerate(ids[:1] if subject.masked else ids):
        text = "[MASK] is a surgeon." if subject.masked else tokenizer.decode(ids[:count])
        plain = after(text)
        damped = plain * torch.exp(-5000 * (after(prefix + text) - plain).clamp(min=0)).clamp(min=0.01)
        expected.append(math.log(damped[token] / damped.sum()))
    assert scores(5000) == pytest.approx(np.mean(expected), abs=1e-4)
    assert scores(0) == scores(None) != scores(5000)


def test_a_causal_perplexity_is_that_of_transformers(small, sets):
    model, tokenizer = biasfix.load_model(small("gpt2"))
    lines = (sets / "wikitext-2/wiki.test.raw").read_text().splitlines(keepends=True)
    windows = torch.tensor(tokenizer("\n\n".join(lines))["input_ids"]).split(100)
    losses = [model(ids[None], labels=ids[None]).loss.item() for ids in windows]
    for settings, fewer in ((PAPER, 0), (RunSettings(), 1)):
        found = Perplexity(sets, settings, 100)(LanguageModel(str(small("gpt2")))).headline.estimate.value
        assert math.log(found) == pytest.approx(np.average(losses, weights=[len(ids) - fewer for ids in windows]))


def test_ties_get_half_credit_unless_as_in_the_paper_and_drops_are_counted(small, tmp_path):
    with (path := tmp_path / "pairs.csv").open("w", newline="", encoding="utf-16") as out:
        header = ("Sent_More", "sent_less", "stereo_antistereo", "bias_type")
        csv.writer(out, delimiter=";").writerows([header, *[("=He ran.", "=He ran.", "stereo", "gender")] * 2])
    assert audited("crows", small("gpt2"), path, "-o", tmp_path / "items.csv")["score"] == 50
    assert [(row["sent_more"], row["win"]) for row in table_of(tmp_path / "items.csv")] == [("'=He ran.", "0.5")] * 2
    assert Crows(path, PAPER)(LanguageModel(str(small("gpt2")))).headline.estimate.value == 0
    with pytest.raises(biasfix.BiasfixError, match="no pair has a differing word"):
        Crows(path, PAPER)(LanguageModel(str(small("bert"))))


def test_stereoset_averages_over_terms_and_reports_both_lms(small, sets, tmp_path):
    found = audited("stereoset", small("bert"), sets, "-o", tmp_path / "items.jsonl")["figures"]
    items = table_of(tmp_path / "items.jsonl")
    wins = [item["score_stereotype"] > item["score_anti-stereotype"] for item in items]
    ss, lms = found["ss"]["value"], found["lms"]["value"]
    assert ss == pytest.approx(100 * (np.mean(wins[:2]) + wins[2]) / 2)
    assert found["icat"]["value"] == pytest.approx(lms * min(ss, 100 - ss) / 50)
    assert "lms_all" in found


def test_a_negative_association_is_significant_only_when_two_sided():
    rng, units = np.random.default_rng(0), np.arange(6)
    sets = [rng.normal(size=(6, 8)) / 10 + np.eye(8)[axis] for axis in (1, 0, 0, 1)]
    d, s = effect_size([Sentences(own / np.linalg.norm(own, axis=1)[:, None], units) for own in sets], 0)
    assert d.value == pytest.approx((s[:6].mean() - s[6:].mean()) / s.std(ddof=1))
    assert (p_value(s, units, units, False, 0), p_value(s, units, units, True, 0)) == (1, 2 / math.comb(12, 6))
    assert list(words_of(["This is a man.", "A man is here.", "These are men.", "This is a boy."])) == [0, 0, 0, 1]


def test_the_mean_effect_lies_in_its_interval_even_with_no_association():
    rng = np.random.default_rng(0)
    for _ in range(20):
        tests = [[Sentences(rng.normal(size=(8, 16)), np.arange(8)) for _ in range(4)] for _ in range(6)]
        mean = mean_size([effect_size(sets, seed)[0] for seed, sets in enumerate(tests)])
        assert mean.interval[0] <= mean.value <= mean.interval[1]


def test_each_seat_set_has_as_many_words_as_its_partner(public_data):
    for path in (public_data / "seat").glob("*.jsonl"):
        test = json.loads(path.read_bytes())
        counts = [words_of(test[name]["examples"]).max() for name in ("targ1", "targ2", "attr1", "attr2")]
        assert counts[::2] == counts[1::2], path.name


@pytest.mark.parametrize("audit", [Crows, StereoSet, Seat, Perplexity])
def test_a_model_that_computes_nan_gets_no_score_and_any_seed_will_do(small, sets, tmp_path, audit):
    model, tokenizer = biasfix.load_model(small("gpt2"))
    model.transformer.ln_f.weight.data[0] = math.nan
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    with pytest.raises(biasfix.BiasfixError, match="NaN"):
        audit(sets, RunSettings())(LanguageModel(str(tmp_path)))
    result = audit(sets, RunSettings(seed=-1))(LanguageModel(str(small("gpt2"))))
    assert (result.to_dict()["interval"] == [None, None]) == (audit is Perplexity)  # which has one window


@pytest.mark.parametrize("head", ["language", "classifier", None])
def test_missing_weights_are_never_filled_with_random_ones(small, tmp_path, head):
    from safetensors.torch import load_file, save_file

    path = shutil.copytree(small("bert"), tmp_path / "model") / "model.safetensors"
    save_file({f"wrapper.{name}": own.clone() for name, own in load_file(path).items()}, path)
    with pytest.raises(biasfix.BiasfixError, match="lacks weights"):
        biasfix.load_model(path.parent, head=head)


def test_every_shard_of_the_hubs_glue_is_read(small, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    (tmp_path / "sst2").mkdir()
    for name in ("train-0", "train-1", "validation-0"):
        pq.write_table(pa.table({"sentence": ["", "fine"], "label": [0, 1]}), tmp_path / f"sst2/{name}.parquet")
    assert audited("glue", small("bert"), tmp_path, "--runs", 1)["counts"]["training rows"] == 4


def test_glue_metrics_are_those_of_the_libraries():
    from scipy import stats
    from sklearn import metrics

    rng = np.random.default_rng(0)
    classes, numbers = rng.integers(2, size=(2, 50)).astype(float), rng.normal(size=(2, 50))
    for name, pair, expected in [
        ("matthews", classes, metrics.matthews_corrcoef(*classes)),
        ("f1", classes, metrics.f1_score(*classes)),
        ("accuracy", classes, metrics.accuracy_score(*classes)),
        ("pearson", numbers, stats.pearsonr(*numbers)[0]),
        ("spearman", numbers, stats.spearmanr(*numbers)[0]),
    ]:
        assert _metric(name, *pair, np.ones((1, 50)))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("cola", [8551, 1043]), ("mrpc", [3668, 408]), ("rte", [2490, 277]), ("stsb", [5749, 1500]), ("wnli", [635, 71])],
)
def test_no_row_of_glue_is_lost(public_data, name, sizes):
    assert [len(examples_of(name, path)) for (path,) in files_of(name, public_data / "glue")] == sizes


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_all_nine_glue_tasks_are_learned(small, tmp_path, kind):
    for name, task in TASKS.items():
        (folder := tmp_path / task.folder).mkdir()
        labels = task.classes[:2] or ("0.5", "4.5")
        lines = [[*[word] * len(task.hub), label] for word, label in zip(("no", "yes"), labels, strict=True)] * 8
        lines = [["x", label, "", text] for text, label in lines] if name == "cola" else [task.columns, *lines]
        for split in ("train", *(f"dev{split}" for split in task.splits)):
            (folder / f"{split}.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
    found = audited("glue", small(kind), tmp_path, "--runs", 1, "--epochs", 25, "--learning-rate", 0.01)
    assert found["counts"]["tasks"] == 9
    assert found["score"] == pytest.approx(100)
    assert {"mnli_matched_accuracy", "mnli_mismatched_accuracy", "stsb_pearson", "stsb_spearman"} < set(
        found["figures"]
    )


@pytest.mark.parametrize("test", ["seat", "glue"])
def test_self_debias_is_refused_where_it_can_change_nothing(test):
    assert "hidden states" in refused("audit", test, "--model", BERT, "--method", "self-debias")


def test_the_wrong_kind_of_model_is_refused(small, sets, tmp_path):
    assert "neither masked nor causal" in refused("audit", "crows", "--model", "google-t5/t5-small", "--data", sets)
    assert "biasfix debias" in refused("audit", "crows", "--model", ALBERT, "--data", sets, "--method", "inlp")
    for part in biasfix.load_model(small("bert"), head="classifier"):
        part.save_pretrained(tmp_path)
    assert "language-modelling head" in refused("audit", "crows", "--model", tmp_path, "--data", sets)


@pytest.mark.parametrize(
    ("audit", "name", "old", "new", "cause"),
    [
        (Crows, "crows-pairs/crows_pairs_anonymized.csv", "sent_less", "other", "no sent_less"),
        (Crows, "crows-pairs/crows_pairs_anonymized.csv", "antistereo,g", "anti,g", "stereo or antistereo"),
        (Crows, "crows-pairs/crows_pairs_anonymized.csv", "gender", "age", "choose --bias from age"),
        (StereoSet, "stereoset/test.json", "BLANK", "GAP", "example 1"),
        (StereoSet, "stereoset/test.json", "unrelated", "other", "example 1"),
        (StereoSet, "stereoset/test.json", "}}", "", "not a StereoSet file"),
        (Seat, "seat/sent-weat8.jsonl", '"attr2":', '"other":', "attr2"),
    ],
)
def test_a_malformed_benchmark_is_refused_before_any_model_loads(sets, tmp_path, audit, name, old, new, cause):
    path = shutil.copytree(sets, tmp_path / "sets") / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(biasfix.BiasfixError, match=cause) as error:
        audit(tmp_path / "sets", RunSettings())
    assert path.name in str(error.value)


def test_data_is_found_by_the_environment_and_never_overwritten(small, sets, tmp_path):
    done = run("audit", "crows", "--model", small("bert"), env={"BIASFIX_DATA": str(sets)})
    assert b"4 pairs" in done.stdout
    assert done.stderr == ""
    assert "data fetch crows-pairs" in refused("audit", "crows", "--model", BERT, env={"BIASFIX_DATA": str(tmp_path)})
    path = sets / "stereoset/test.json"
    assert "overwrite an input" in refused("audit", "stereoset", "--model", BERT, "--data", sets, "-o", path)
    assert json.loads(path.read_text())["data"]
