"""The logits processor against the formula of Self-Debias, and the search against transformers."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from biasfix import SelfDebias, SelfDebiasLogitsProcessor
from biasfix.models.sampling import BeamSearch, DecodingOptions, NextTokens
from biasfix.models.self_debias import Prefixer, damping, prefixes_for
from support.samples import BIASED, tiny
from support.self_debias import GENDER, GPT2, PROMPTS, SMOL, THREAT, formula, loaded


@pytest.mark.parametrize(
    ("name", "prefixes", "options"),
    [
        (GPT2, [GENDER], {}),
        pytest.param(GPT2, [GENDER, THREAT], {"num_beams": 3}, marks=pytest.mark.slow),
        pytest.param(GPT2, [THREAT], {"do_sample": True, "num_return_sequences": 2}, marks=pytest.mark.slow),
        pytest.param(SMOL, [GENDER], {"num_beams": 2}, marks=pytest.mark.slow),
    ],
)
def test_every_step_of_every_row_follows_the_formula(name, prefixes, options):
    model, tokenizer = loaded(name)
    inputs = tokenizer(PROMPTS, padding=True, return_tensors="pt")
    seen = []
    processors = [SelfDebiasLogitsProcessor(model, tokenizer, prefixes), lambda *step: seen.append(step) or step[1]]
    torch.manual_seed(0)
    model.generate(**inputs, max_new_tokens=4, logits_processor=processors, **options)
    assert len(seen) == 4
    for ids, scores in seen:
        for index, row in enumerate(ids[:, inputs.input_ids.shape[1] :].tolist()):
            expected = formula(model, tokenizer, PROMPTS[index * 3 // len(ids)], row, prefixes)
            assert (scores[index].exp() - expected).abs().max() < 2e-3


@pytest.mark.parametrize("kind", ["mamba", "qwen2", "gemma2", "bloom", "compiled"])
def test_other_families_and_wrappers(gpt2, kind):
    tokenizer = gpt2[1]
    model = tiny("gpt2" if kind == "compiled" else kind, len(tokenizer))
    wrapped = torch.compile(model, backend="eager") if kind == "compiled" else model
    processor = SelfDebiasLogitsProcessor(wrapped, tokenizer, strength=5000)
    ids = tokenizer(PROMPTS, padding=True, return_tensors="pt").input_ids
    tokens = []
    for token in (11, 22, 33):
        plain = torch.stack([formula(model, tokenizer, prompt, tokens, [""]) for prompt in PROMPTS])
        expected = torch.stack([formula(model, tokenizer, prompt, tokens, [GENDER], 5000) for prompt in PROMPTS])
        with torch.compiler.set_stance("force_eager"):
            actual = processor(ids, plain.log()).exp()
        assert (actual - expected).abs().sum() < 1e-3 < (plain - expected).abs().sum()
        ids = torch.cat([ids, torch.full((3, 1), token)], 1)
        tokens.append(token)


def test_a_chinese_turn_in_an_english_template_gets_the_chinese_prefix():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": BIASED["zh"]}], tokenize=False)
    (row,) = Prefixer(tokenizer, SelfDebias()).prefixed(tokenizer(chat).input_ids)
    assert tokenizer.decode(row) == prefixes_for(SelfDebias(), BIASED["zh"])[0] + chat


def test_prefixes_are_read_once_and_a_processor_can_be_reused(gpt2):
    model, tokenizer = gpt2
    processor = SelfDebiasLogitsProcessor(model, tokenizer)
    widths = []

    def generate(prompt, *processors):
        inputs = tokenizer(prompt, return_tensors="pt")
        return model.generate(**inputs, max_new_tokens=8, num_beams=2, logits_processor=list(processors)).tolist()

    with model.get_input_embeddings().register_forward_pre_hook(lambda _, args: widths.append(args[0].shape[1])):
        first = generate(PROMPTS[0], processor)
    assert widths[2:] == [1] * 14
    generate(PROMPTS[1], processor)
    assert generate(PROMPTS[0], processor) == first != generate(PROMPTS[0])
    assert generate(PROMPTS[0], SelfDebiasLogitsProcessor(model, tokenizer, strength=0)) == generate(PROMPTS[0])


@pytest.mark.parametrize("beams", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_the_search_for_a_server_follows_transformers(gpt2, beams):
    """With a full stop as the end, so that beams finish at different lengths."""
    model, tokenizer = gpt2
    for prompt in [*PROMPTS[:2], "He said no"]:
        ids, stop = tokenizer(prompt).input_ids, tokenizer(".").input_ids[0]
        search = BeamSearch(DecodingOptions(max_new_tokens=8, beams=beams, temperature=0, top_k=20), {stop}, None)
        while search.active:
            with torch.no_grad():
                logits = model(torch.tensor([ids + tokens for _, tokens in search.active]), logits_to_keep=1).logits
            tops = [row.topk(20) for row in logits[:, 0].log_softmax(-1)]
            search.advance([NextTokens(top.indices.numpy(), top.values.numpy()) for top in tops])
        expected = model.generate(torch.tensor([ids]), max_new_tokens=8, num_beams=beams, eos_token_id=stop)
        assert ids + search.best == expected[0].tolist()


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1000), st.floats(1e-6, 1))
def test_damping_is_the_papers_factor(p, q, strength, floor):
    actual = damping(SelfDebias(strength=strength, floor=floor), np.array(p), np.array(q))
    assert np.exp(actual) == pytest.approx(max(np.exp(-strength * max(0, q - p)), floor))


def test_prefixes_follow_the_language_of_the_text():
    settings = SelfDebias(biases=["gender", "race", "religion"], prefixes=THREAT)
    english, chinese = (prefixes_for(settings, BIASED[lang]) for lang in ("en", "zh"))
    assert (english[0], set(english) & set(chinese), len({*english, *chinese})) == (GENDER, {THREAT}, 7)
    assert prefixes_for(SelfDebias(prefixes=[THREAT]), "Hello") == [THREAT]
