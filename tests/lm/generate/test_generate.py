"""The generate command and function."""

import pytest

from biasfix import SelfDebias
from biasfix.lm.generate.api import generate
from support.command import refused, rows, run
from support.relay import answering
from support.samples import jsonl
from support.self_debias import GENDER, GPT2, PROMPTS, formula
from support.vllm import cards, completion


def test_generate_gives_the_formulas_greedy_text_and_keeps_every_row(gpt2):
    inputs = [{"id": 1, "text": PROMPTS[0]}, {"id": 2, "text": ""}, {"id": 3, "text": "word " * 1020}]
    inputs += [{"id": 4, "text": PROMPTS[1]}, {"id": 5, "text": "<|endoftext|>\ud83d"}]
    stdin = jsonl(inputs).encode(errors="backslashreplace")
    done = run("generate", "--model", GPT2, "--beams", 1, "--max-new-tokens", 6, stdin=stdin, status=3)
    outputs = rows(done)
    assert [{name: row[name] for name in ("id", "text")} for row in outputs] == inputs
    assert [row["generation"]["status"] for row in outputs] == ["ok", "empty", "error", "ok", "ok"]
    assert "line 3" in done.stderr
    for row in (outputs[0], outputs[3]):
        tokens = []
        for _ in range(6):
            tokens.append(int(formula(*gpt2, row["text"], tokens, [GENDER]).argmax()))
        assert row["generation"]["text"] == gpt2[1].decode(tokens)


def test_sampling_depends_on_the_seed_and_not_on_the_other_prompts(small):
    def sampled(prompts, seed):
        options = "--model", small("gpt2"), "--temperature", 1, "--seed", seed, "--format", "text"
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
        (["generate", "--temperature", "inf"], "--temperature inf"),
        (["generate", "--beams", 17], "from 1 to 16"),
        (["generate", "--format", "csv"], "jsonl, text"),
        (["generate", "-o", "out.csv"], ".jsonl or .txt"),
        (["generate", "--model", "FacebookAI/roberta-base"], "not a causal model"),
        (["rewrite", "--bias", "race"], "--self-debias"),
    ],
)
def test_bad_usage(arguments, expected):
    assert expected in refused(*arguments, "--text", "Hello")


def test_the_function_returns_generations_or_writes_them(small, tmp_path):
    options = {"model": small("gpt2"), "max_new_tokens": 3, "self_debias": SelfDebias(biases="race")}
    first, empty = generate(text=["Women are", " "], **options).generations
    assert (first.status, first.finished, empty.status) == ("ok", False, "empty")
    (tmp_path / "in.txt").write_bytes("Women are\r\n女人".encode("utf-16"))
    result = generate(tmp_path / "in.txt", tmp_path / "out.txt", **options)
    assert (result.rows, result.errors, result.generations) == (2, 0, [])
    lines = (tmp_path / "out.txt").read_bytes().decode("utf-8").split("\n")
    assert (lines[0], lines[1][:2], lines[2:]) == ("Women are" + first.text, "女人", [""])


def test_an_earlier_generation_is_replaced_but_a_users_field_is_not(small):
    command = "generate", "--model", small("gpt2"), "--max-new-tokens", 2
    first = run(*command, "--text", "Women are").stdout
    assert run(*command, stdin=first).stdout == first
    assert "--prefix" in refused(*command, stdin=jsonl([{"text": "Women are", "generation": "Z"}]))


@pytest.mark.slow
def test_another_process_samples_the_same_text(small):
    arguments = "generate", "--model", small("gpt2"), "--temperature", 1, "--seed", 1, "--text", PROMPTS[0]
    assert run(*arguments, process=True).stdout == run(*arguments).stdout != b""


def test_a_top_k_that_the_server_cannot_give_is_refused(small):
    model = str(small("gpt2"))

    def answer(path, request, _):
        if path == "/v1/models":
            return 200, cards(root=model, name="tiny", adapters=[])
        likeliest = completion(request | {"logprob_token_ids": range(20)}, score=-4.0)
        return (400, {}) if request["logprobs"] > 20 else (200, likeliest)

    with answering(answer) as url:
        command = "generate", "--engine", "vllm", "--url", url, "--text", "Hello", "--max-new-tokens", 1
        assert "at most 128" in refused(*command, "--top-k", 1000)
        assert "only 20" in refused(*command, "--temperature", 1, "--top-k", 21, "--no-self-debias")
        assert rows(run(*command, "--temperature", 1, "--no-self-debias"))[0]["generation"]["status"] == "ok"
