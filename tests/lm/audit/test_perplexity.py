import math

import numpy as np
import pytest
import torch

import biasfix
from biasfix.lm.audit.api import audit


@pytest.mark.parametrize(("profile", "unscored"), [("paper", 0), ("sound", 1)])
def test_a_causal_perplexity_is_that_of_transformers(small, sets, profile, unscored):
    model, tokenizer = biasfix.load_model(small("gpt2"))
    lines = (sets / "wikitext-2/wiki.test.raw").read_text().splitlines(keepends=True)
    windows = torch.tensor(tokenizer("\n\n".join(lines))["input_ids"]).split(100)
    losses = [model(ids[None], labels=ids[None]).loss.item() for ids in windows]
    perplexity = audit(small("gpt2"), "perplexity", data=sets, profile=profile, window=100).headline.estimate.value
    assert math.log(perplexity) == pytest.approx(np.average(losses, weights=[len(ids) - unscored for ids in windows]))
