"""The chat engine against a real llama.cpp server. The protocol is the subject; the model is too small to rewrite."""

import pytest

import biasfix
from biasfix.models.chat import ChatClient, Question
from support.chat import llama_server, needs_llama, write_gguf
from support.command import refused, rows, run
from support.samples import BIASED, CLEAN

pytestmark = [pytest.mark.slow, needs_llama]
KEY = {"BIASFIX_API_KEY": "a-key-for-tests"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    write_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", model := tmp_path_factory.mktemp("model") / "small.gguf")
    with llama_server(model, "--ctx-size", "2048", "--api-key", *KEY.values()) as url:
        yield url


def test_the_model_answers_and_a_limit_cuts_it_off(url, monkeypatch):
    monkeypatch.setenv(*KEY, *KEY.values())
    question = Question("You answer questions.", "What is the capital of France?", 40)
    whole, cut = ChatClient(url, "small", 2).ask([question, question._replace(max_tokens=2)])
    assert "Paris" in whole.text and len(cut.text) < len(whole.text) and not cut.finished


def test_every_answer_is_checked_and_a_wrong_key_is_named(url):
    flags = "rewrite", "--engine", "chat", "--url", url, "--model", "small", "--temperatures", "0", "--format", "jsonl"
    flagged, clean = rows(run(*flags, "--candidates", stdin=f"{BIASED['en']}\n{CLEAN['en']}\n", env=KEY))
    (candidate,) = flagged["rewrite"]["candidates"]
    assert candidate["text"] and (flagged["rewrite"]["status"] == "failed") == bool(candidate["problems"])
    assert clean["rewrite"]["status"] == "unchanged"
    assert "BIASFIX_API_KEY" in refused(*flags, "--text", BIASED["en"])


def test_a_prompt_beyond_the_context_fails_its_sentence(url, tmp_path, monkeypatch):
    monkeypatch.setenv(*KEY, *KEY.values())
    (tmp_path / "chat-rewrite.txt").write_text("Remove the bias. " * 1000)
    (record,) = biasfix.load(engine="chat", url=url, model="small", prompts=tmp_path).rewrite(BIASED["en"])
    assert record.rewrite.status == "failed" and "prompt-cut" in record.rewrite.reason
