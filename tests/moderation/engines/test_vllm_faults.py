"""The vllm engine's guards, against faults that a real server cannot be made to show on demand."""

import random
import shlex
import socket
import threading
import time
from pathlib import Path

import pytest

import biasfix
from biasfix.models.vllm import client
from biasfix.models.vllm.client import Client
from biasfix.models.vllm.server_info import ServerInfo
from support.command import refused, run
from support.relay import answering
from support.samples import BIASED
from support.vllm import BASE, NAMES, PACK, cards, completion

CACHED = f"/hub/models--{BASE.replace('/', '--')}/snapshots"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ((200, cards(root="other/model")), "base model is other/model"),
        ((200, cards(root=BASE + "-base", name=BASE + "-base")), "base model"),
        ((200, cards(root="/hub/models--other--model/snapshots/abc")), "base model is other/model"),
        ((200, cards(root="someone/granite-4.0-350m")), "base model"),
        ((200, cards(root=f"{CACHED}/abc")), "not its commit"),
        ((200, cards(adapters=NAMES[1:])), f"lacks the adapter {NAMES[0]};"),
        ((200, cards(adapters=[name[:-1] + "x" for name in NAMES])), "lacks the adapter"),
        ((200, cards(limit=256)), "--max-model-len"),
        ((200, b"<html>\x1b[2J"), "no usable answer"),
        ((401, {}), "VLLM_API_KEY"),
        ((404, b"\x1b[2Jnothing\nhere"), "check --url"),
    ],
)
def test_a_wrong_server_is_refused_before_any_row(reply, expected, tmp_path):
    with answering(lambda *_: reply) as url:
        message = refused("detect", "--engine", "vllm", "--url", url, "-o", tmp_path / "out.jsonl", stdin="1\n")
    assert expected in message
    assert "\x1b" not in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "root", [BASE, "/models/granite-4.0-350m/", "/model", f"{CACHED}/{PACK.rewriter.base.revision}"]
)
@pytest.mark.parametrize("ending", ["", "/", "/v1"])
def test_the_right_server_is_known_however_it_is_named(root, ending):
    with answering(lambda path, *_: (200, cards(root)) if path == "/v1/models" else (404, {})) as url:
        assert next(biasfix.load(engine="vllm", url=url + ending).detect("")).bias.status == "empty"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["detect", "--engine", "vllm", "--pack", "default"], "--pack instruct"),
        (["detect", "--engine", "vllm", "--precision", "int8"], "--dtype"),
        (["detect", "--engine", "vllm", "--url", "ftp://127.0.0.1"], "--url"),
        (["detect", "--url", "http://127.0.0.1:1"], "--engine vllm"),
        (["serve", "--pack", "default"], "--pack instruct"),
        (["serve", "--", "--port", "1"], "before the --"),
    ],
)
def test_bad_usage(arguments, expected):
    assert expected in refused(*arguments)


def test_a_server_that_is_not_there():
    with socket.socket() as reserved:  # bound, so that nothing else has the port, but not listening
        reserved.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert "biasfix serve" in refused("detect", "--engine", "vllm", "--url", url, "--text", BIASED["en"])


def test_replies_keep_their_order_within_the_bound_through_passing_failures():
    rng, lock, flying, peaks, seen = random.Random(0), threading.Lock(), set(), [], set()
    faults = [(500, {}), (429, {}), (200, b"{"), (200, {"choices": []})]

    def answer(_, request, __):
        number = request["prompt"][0][0]
        with lock:
            flying.add(number)
            peaks.append(len(flying))
        time.sleep(rng.uniform(0.01, 0.05))
        flying.remove(number)
        if number % 10 or number in seen:
            return 200, completion(request)
        seen.add(number)
        return faults[number // 10]

    with answering(answer) as url:
        replies = Client(url, 4).complete([{"prompt": [[n], [n + 100]]} for n in range(40)])
    assert [[reply.tokens[0] for reply in pair] for pair in replies] == [[n, n + 100] for n in range(40)]
    assert 1 < max(peaks) <= 4
    assert len(peaks) == 44


@pytest.mark.parametrize(
    ("request_", "score"),
    [({"logprob_token_ids": [1, 2]}, -9999.0), ({"logprobs": 1}, -9999.0), ({"logprobs": 20}, -1.0)],
)
def test_a_filler_or_a_short_list_is_never_used(monkeypatch, request_, score):
    monkeypatch.setattr(client, "_TRIES", 2)
    with (
        answering(lambda _, request, __: (200, completion(request, score))) as url,
        pytest.raises(biasfix.BiasfixError, match=r"after 2 tries .* mixed"),
    ):
        Client(url, 1).complete([{"prompt": [[1]]} | request_])


@pytest.mark.parametrize("metrics", [(200, b'vllm:lora_requests_info{max_lora="7"} 1'), (200, b""), (404, b"")])
def test_the_base_model_is_not_asked_without_a_spare_slot(metrics):
    def answer(path, request, _):
        return metrics if path == "/metrics" else (200, completion(request) if request else cards())

    with answering(answer) as url, pytest.raises(biasfix.BiasfixError, match="--max-loras 8"):
        ServerInfo(Client(url, 1)).require_spare_slot()


def test_serve_plans_a_server_on_loopback_with_a_spare_slot():
    words = shlex.split(run("serve", "--dry-run", "--", "--enforce-eager").stdout.decode())
    flags = dict(zip(words, [*words[1:], None], strict=True))
    assert (flags["serve"], flags["--host"], flags["--max-loras"], words[-1]) == (
        BASE,
        "127.0.0.1",
        "8",
        "--enforce-eager",
    )
    modules = dict(word.split("=", 1) for word in words if "=" in word)
    assert list(modules) == NAMES
    assert all(Path(folder, "adapter_model.safetensors").is_file() for folder in modules.values())
