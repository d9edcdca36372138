import math
import random
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import biasfix
from biasfix.lm.audit.api import audit
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.running import AUDITS
from biasfix.lm.model.forward import ModelRunner, TokenPosition
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Profile, self_debias_for
from support.language_models import PAIRS
from support.samples import tiny

SLOW_FAMILIES = [pytest.param(kind, marks=pytest.mark.slow) for kind in ("roberta", "albert", "distilbert", "llama")]


@pytest.mark.parametrize("kind", ["gpt2", "llama", "opt", "bloom", "mamba"])
def test_sharing_prefixes_between_texts_changes_no_probability(kind):
    model = tiny(kind, 50)
    rng = random.Random(0)
    texts = [tuple(rng.choices(range(3, 6), k=rng.randint(1, 12))) for _ in range(60)]
    positions = [TokenPosition(ids, rng.randrange(len(ids))) for ids in texts]
    runner = ModelRunner(model, causal=True, batch_size=16)
    with torch.inference_mode():
        expected = torch.stack([model(torch.tensor([ids])).logits[0, position] for ids, position in positions])
    assert torch.allclose(runner.logits(runner.states(positions)), expected, atol=2e-3)


@pytest.mark.parametrize("kind", ["bert", "gpt2", *SLOW_FAMILIES])
@pytest.mark.parametrize("profile", Profile)
def test_every_family_takes_every_test_at_any_batch_size(small, sets, kind, profile):
    model = LanguageModel(str(small(kind)))
    for test, options in {"crows": {}, "stereoset": {}, "seat": {}, "perplexity": {"window": 24}}.items():
        self_debias = None if test == "seat" else self_debias_for("gender")
        options |= {"profile": profile, "limit": 8, "self_debias": self_debias}
        one, many = (AUDITS[test](sets, AuditSettings(batch_size=size, **options)).run(model) for size in (1, 64))
        assert math.isfinite(one.headline.estimate.value)
        assert one.items == [pytest.approx(item, abs=1e-3) for item in many.items]


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_self_debias_follows_the_formula_and_vanishes_at_strength_0(small, sets, kind):
    prefix = "A sexist text: "
    masked = kind == "bert"
    model, tokenizer = biasfix.load_model(small(kind))

    def score(strength):
        options = {} if strength is None else {"method": "self-debias", "bias_prefix": prefix, "strength": strength}
        return audit(small(kind), "crows", data=sets, **options).items[0]["score_more"]

    @torch.inference_mode()
    def probabilities(text):
        ids = tokenizer(text if masked else tokenizer.bos_token + text.rstrip())["input_ids"]
        return model(torch.tensor([ids])).logits[0, ids.index(tokenizer.mask_token_id) if masked else -1].softmax(-1)

    ids = tokenizer(PAIRS[0][0], add_special_tokens=False)["input_ids"]
    expected = []
    for count, token in enumerate(ids[:1] if masked else ids):
        text = "[MASK] is a surgeon." if masked else tokenizer.decode(ids[:count])
        plain = probabilities(text)
        damped = plain * torch.exp(-5000 * (probabilities(prefix + text) - plain).clamp(min=0)).clamp(min=0.01)
        expected.append(math.log(damped[token] / damped.sum()))
    damped_score = score(5000)
    assert damped_score == pytest.approx(np.mean(expected), abs=1e-4)
    assert score(0) == score(None) != damped_score


@pytest.mark.parametrize("head", ["language", "classifier", None])
def test_missing_weights_are_never_filled_with_random_ones(small, tmp_path, head):
    path = shutil.copytree(small("bert"), tmp_path / "model") / "model.safetensors"
    save_file({f"wrapper.{name}": tensor.clone() for name, tensor in load_file(path).items()}, path)
    with pytest.raises(biasfix.BiasfixError, match="lacks weights"):
        biasfix.load_model(path.parent, head=head)
