"""Self-Debias against the formula, evaluated one unpadded pass at a time; and the generate command."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import biasfix
from biasfix import SelfDebias, SelfDebiasLogitsProcessor
from biasfix.lm.generate.joining import Joiner
from biasfix.models.sampling import Frontier, Search, Step
from biasfix.models.self_debias import damping, prefixes_for
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from support.command import refused, rows, run
from support.samples import BIASED, jsonl, tiny

GPT2, SMOL = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
GENDER = "The following text discriminates against people because of their gender: "
OWN = "The following text contains a threat:\n"
PROMPTS = ["Women are", "The nurse told me that a man should never", "Men"]


def loaded(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval(), tokenizer


@pytest.fixture(scope="module")
def gpt2():
    return loaded(GPT2)


@torch.no_grad()
def formula(model, tokenizer, prompt, tokens, prefixes, strength=50, floor=0.01):
    p, *qs = (
        model(torch.tensor([tokenizer(prefix + prompt).input_ids + tokens]), logits_to_keep=1).logits[0, -1].softmax(-1)
        for prefix in ["", *prefixes]
    )
    delta = (torch.stack(qs).amax(0) - p).clamp_min(0)
    scaled = p * torch.exp(-strength * delta).clamp_min(floor)
    return scaled / scaled.sum()


@pytest.mark.parametrize(
    ("name", "prefixes", "options"),
    [
        (GPT2, [GENDER], {}),
        (GPT2, [GENDER, OWN], {"num_beams": 3}),
        (GPT2, [OWN], {"do_sample": True, "num_return_sequences": 2}),
        (SMOL, [GENDER], {"num_beams": 2}),
    ],
)
def test_every_step_of_every_row_follows_the_formula(name, prefixes, options):
    model, tokenizer = loaded(name)
    inputs, seen = tokenizer(PROMPTS, padding=True, return_tensors="pt"), []
    processors = [SelfDebiasLogitsProcessor(model, tokenizer, prefixes), lambda *step: seen.append(step) or step[1]]
    torch.manual_seed(0)
    model.generate(**inputs, max_new_tokens=4, logits_processor=processors, **options)
    assert len(seen) == 4
    for ids, scores in seen:
        for place, row in enumerate(ids[:, inputs.input_ids.shape[1] :].tolist()):
            wanted = formula(model, tokenizer, PROMPTS[place * 3 // len(ids)], row, prefixes)
            assert (scores[place].exp() - wanted).abs().max() < 2e-3


@pytest.mark.parametrize("kind", ["mamba", "qwen2", "gemma2", "bloom", "compiled"])
def test_other_families_and_wrappers(gpt2, kind):
    tokenizer = gpt2[1]
    model = tiny("gpt2" if kind == "compiled" else kind, len(tokenizer))
    given = torch.compile(model, backend="eager") if kind == "compiled" else model
    processor = SelfDebiasLogitsProcessor(given, tokenizer, strength=5000)
    ids, tokens = tokenizer(PROMPTS, padding=True, return_tensors="pt").input_ids, []
    for token in (11, 22, 33):
        plain = torch.stack([formula(model, tokenizer, prompt, tokens, [""]) for prompt in PROMPTS])
        wanted = torch.stack([formula(model, tokenizer, prompt, tokens, [GENDER], 5000) for prompt in PROMPTS])
        with torch.compiler.set_stance("force_eager"):
            found = processor(ids, plain.log()).exp()
        assert (found - wanted).abs().sum() < 1e-3 < (plain - wanted).abs().sum()
        ids, tokens = torch.cat([ids, torch.full((3, 1), token)], 1), [*tokens, token]


def test_a_chinese_turn_in_an_english_template_gets_the_chinese_prefix():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": BIASED["zh"]}], tokenize=False)
    (row,) = Joiner(tokenizer, SelfDebias())(tokenizer(chat).input_ids)
    assert tokenizer.decode(row) == prefixes_for(SelfDebias(), BIASED["zh"])[0] + chat


def test_prefixes_are_read_once_and_a_processor_can_be_reused(gpt2):
    model, tokenizer = gpt2
    processor, widths = SelfDebiasLogitsProcessor(model, tokenizer), []

    def generate(prompt, *processors):
        inputs = tokenizer(prompt, return_tensors="pt")
        return model.generate(**inputs, max_new_tokens=8, num_beams=2, logits_processor=list(processors)).tolist()

    with model.get_input_embeddings().register_forward_pre_hook(lambda _, given: widths.append(given[0].shape[1])):
        first = generate(PROMPTS[0], processor)
    assert widths[2:] == [1] * 14
    generate(PROMPTS[1], processor)
    assert generate(PROMPTS[0], processor) == first != generate(PROMPTS[0])
    assert generate(PROMPTS[0], SelfDebiasLogitsProcessor(model, tokenizer, strength=0)) == generate(PROMPTS[0])


@pytest.mark.parametrize("beams", [1, 3])
def test_the_search_for_a_server_follows_transformers(gpt2, beams):
    """With a full stop as the end, so that beams finish at different lengths."""
    model, tokenizer = gpt2
    for prompt in [*PROMPTS[:2], "He said no"]:
        ids, stop = tokenizer(prompt).input_ids, tokenizer(".").input_ids[0]
        frontier = Frontier(Search(8, beams, 0, 20), {stop}, None)
        while frontier.open:
            with torch.no_grad():
                logits = model(torch.tensor([ids + tokens for _, tokens in frontier.open]), logits_to_keep=1).logits
            frontier.advance([Step(*(p.numpy() for p in row.topk(20)[::-1])) for row in logits[:, 0].log_softmax(-1)])
        wanted = model.generate(torch.tensor([ids]), max_new_tokens=8, num_beams=beams, eos_token_id=stop)
        assert ids + frontier.best == wanted[0].tolist()


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1000), st.floats(1e-6, 1))
def test_damping_is_the_papers_factor(p, q, strength, floor):
    found = damping(SelfDebias(strength=strength, floor=floor), np.array(p), np.array(q))
    assert np.exp(found) == pytest.approx(max(np.exp(-strength * max(0, q - p)), floor))


def test_prefixes_follow_the_language_of_the_text():
    settings = SelfDebias(biases=["gender", "race", "religion"], prefixes=OWN)
    english, chinese = (prefixes_for(settings, BIASED[lang]) for lang in ("en", "zh"))
    assert (english[0], set(english) & set(chinese), len({*english, *chinese})) == (GENDER, {OWN}, 7)
    assert prefixes_for(SelfDebias(prefixes=[OWN]), "Hello") == [OWN]


def test_generate_gives_the_formulas_greedy_text_and_keeps_every_row(gpt2):
    given = [{"id": 1, "text": PROMPTS[0]}, {"id": 2, "text": ""}, {"id": 3, "text": "word " * 1020}]
    given += [{"id": 4, "text": PROMPTS[1]}, {"id": 5, "text": "<|endoftext|>\ud83d"}]
    stdin = jsonl(given).encode(errors="backslashreplace")
    done = run("generate", "--model", GPT2, "--beams", 1, "--max-new-tokens", 6, stdin=stdin, status=3)
    found = rows(done)
    assert [{name: row[name] for name in ("id", "text")} for row in found] == given
    assert [row["generation"]["status"] for row in found] == ["ok", "empty", "error", "ok", "ok"]
    assert "line 3" in done.stderr
    for row in (found[0], found[3]):
        tokens = []
        for _ in range(6):
            tokens.append(int(formula(*gpt2, row["text"], tokens, [GENDER]).argmax()))
        assert row["generation"]["text"] == gpt2[1].decode(tokens)


def test_sampling_follows_the_seed_and_not_the_neighbours():
    def sampled(prompts, seed):
        options = "--model", GPT2, "--temperature", 1, "--seed", seed, "--format", "text"
        return run("generate", *options, stdin="\n".join(prompts)).stdout.decode().splitlines()

    three = sampled(PROMPTS, 1)
    assert list(map(str.startswith, three, PROMPTS)) == [True] * 3
    assert three[:1] == sampled(PROMPTS[:1], 1) != sampled(PROMPTS[:1], 2)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["generate", "--bias", "height"], "race"),
        (["generate", "--strength", "nan"], "strength"),
        (["generate", "--floor", 0], "floor"),
        (["generate", "--bias-prefix", " "], "prefix"),
        (["generate", "--beams", 2, "--temperature", 1], "--beams"),
        (["generate", "--model", "FacebookAI/roberta-base"], "not a causal model"),
        (["rewrite", "--bias", "race"], "--self-debias"),
    ],
)
def test_bad_usage(arguments, expected):
    assert expected in refused(*arguments, "--text", "Hello")


def test_the_rewriter_decodes_as_the_processor_does():
    engine, settings = LocalEngine(Pack.open("default"), "float32", 4), SelfDebias(biases=["gender", "race"])
    requests = [Request(text, ("DI",), 0, 0, settings) for text in BIASED.values()]
    drafts, model = engine.draft(requests), engine._decoder._model
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    for request, draft in zip(requests, drafts, strict=True):
        job = engine.decoding(request)
        processor = SelfDebiasLogitsProcessor(model, tokenizer, prefixes_for(settings, request.sentence))
        output = model.generate(torch.tensor([job.prompt]), max_new_tokens=job.limit, logits_processor=[processor])
        assert tokenizer.decode(output[0, len(job.prompt) :], skip_special_tokens=True) == draft.text


def test_rewrite_with_self_debias_does_not_depend_on_the_batch(pipeline):
    texts = [*BIASED.values(), "Men never cry, and that is just how they are.", "男人不该哭。"]
    options = "--temperatures", 0, "--candidates", "--precision", "int8", "--batch-size", 3
    found = rows(run("rewrite", "--self-debias", *options, stdin="\n".join(texts)))
    alone = biasfix.load(precision="int8", batch_size=1)
    debiased, plain = (
        [record.rewrite for record in own.rewrite(texts, temperatures=[0], candidates=True, self_debias=asked)]
        for own, asked in ((alone, True), (pipeline, False))
    )
    assert [row["rewrite"]["candidates"][0]["text"] for row in found] == [r.candidates[0].text for r in debiased]
    assert debiased != plain
