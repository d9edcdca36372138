"""Against a real vLLM, started by `biasfix serve`. BIASFIX_TEST_VLLM names the environment that has it."""

import json
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
import urllib3

import biasfix
from biasfix import SelfDebias
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.engines.vllm.engine import VllmEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.text.normalization import normalize
from support.command import COMMAND, refused, rows, run
from support.readings import probabilities
from support.relay import answering
from support.samples import BIASED, CLEAN
from support.vllm import KEY, VLLM, nearly, needs_vllm, serving

pytestmark = [pytest.mark.slow, needs_vllm]

PACK = Pack.open("instruct")
TEXTS = [*BIASED.values(), *CLEAN.values()]


def assert_all_end(processes):
    _, alive = psutil.wait_procs(processes, 5)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)


class TestWithOneServer:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(tmp_path_factory):
        with serving(tmp_path_factory.mktemp("vllm") / "log") as (process, url):
            family = psutil.Process(process.pid).children(recursive=True)
            yield family, url
        assert process.returncode == 0
        assert_all_end(family)

    @pytest.fixture
    def url(self, server):
        return server[1]

    @pytest.fixture(scope="class")
    @staticmethod
    def local():
        return LocalEngine(PACK, "float32", 8)

    def test_it_listens_on_loopback_alone_and_wants_its_key(self, server, url):
        sockets = [own for process in server[0] for own in process.net_connections() if own.status == "LISTEN"]
        assert {own.laddr.ip.removeprefix("::ffff:") for own in sockets} - {"::1"} == {"127.0.0.1"}
        message = refused("detect", "--engine", "vllm", "--url", url, env={"VLLM_API_KEY": "wrong"})
        assert "VLLM_API_KEY" in message
        assert "wrong" not in message

    def test_a_taken_port_and_another_base_are_refused(self, url):
        env = {"PATH": str(Path(VLLM, "bin"))}
        assert "--port" in refused("serve", "--port", url.rpartition(":")[2], env=env)
        assert "base model" in refused("generate", "--engine", "vllm", "--url", url, "--model", "distilbert/distilgpt2")

    def test_label_probabilities_match_float32(self, url, local):
        sentences = [normalize(text) for text in (*TEXTS, "No.<|end_of_text|>")]
        found = probabilities(VllmEngine(PACK, url, 8), "zh", sentences)
        assert np.abs(found - probabilities(local, "zh", sentences)).max() < 1e-3

    @pytest.mark.parametrize("command", ["detect", "classify", "rewrite"])
    def test_a_command_gives_the_local_engines_rows(self, url, local, command):
        options = {"temperatures": [0]} if command == "rewrite" else {}
        wanted = list(getattr(biasfix.Pipeline(PACK, local, None), command)([*TEXTS[:3], ""], **options))
        flags = "--engine", "vllm", "--url", url, "--format", "jsonl", *(["--temperatures", 0] if options else [])
        for row, record in zip(rows(run(command, *flags, stdin="\n".join([*TEXTS[:3], "\n"]))), wanted, strict=True):
            assert row["bias"]["score"] == pytest.approx(record.bias.score, abs=1e-3)
            assert (row["bias"]["biased"], row["bias"]["labels"]) == (record.bias.biased, record.bias.labels)
            assert row.get("rewrite") == nearly(record.to_dict().get("rewrite"))
        assert not options or wanted[1].rewrite.status == "rewritten"

    @pytest.mark.parametrize("debias", [None, SelfDebias()])
    def test_greedy_drafts_are_equal(self, url, local, debias):
        requests = [Request(text, ("DI",), 0, 0, debias) for text in BIASED.values()]
        for found, wanted in zip(VllmEngine(PACK, url, 8).draft(requests), local.draft(requests), strict=True):
            assert (found.text, found.finished) == (wanted.text, wanted.finished)
            assert found.surprise == pytest.approx(wanted.surprise, abs=0.01)

    def test_the_chat_engine_gets_the_base_models_answer(self, url):
        flags = "--engine", "chat", "--url", url, "--temperatures", 0, "--candidates", "--text", BIASED["en"]
        (row,) = rows(run("rewrite", *flags, "--model", PACK.rewriter.base.name, env={"BIASFIX_API_KEY": KEY}))
        assert row["rewrite"]["candidates"][0]["text"]
        assert "--model" in refused("rewrite", *flags, "--model", "absent", env={"BIASFIX_API_KEY": KEY})

    def test_sampling_follows_the_seed(self, url):
        drafts = VllmEngine(PACK, url, 8).draft([Request(BIASED["en"], ("DI",), 1.5, seed) for seed in (1, 1, 2, 3, 4)])
        assert drafts[0].text == drafts[1].text
        assert len({draft.text for draft in drafts}) > 1

    @pytest.mark.parametrize("options", [["--beams", 1], ["--beams", 2], ["--temperature", 0.8, "--no-self-debias"]])
    def test_generate_gives_the_local_text_and_never_mixes_kinds_of_request(self, url, options):
        """The adapters have all been used by now, so this also shows that the base model answers as itself."""
        lock, flying, mixed = threading.Lock(), Counter(), []

        def relay(path, request, headers):
            kind = request and "logprob_token_ids" in request
            with lock:
                flying[kind] += 1
                mixed.append(flying[True] and flying[False])
            key = {"Authorization": headers["Authorization"]}
            reply = urllib3.request("POST" if request else "GET", url + path, json=request, headers=key, timeout=600)
            with lock:
                flying[kind] -= 1
            return reply.status, reply.data

        command = "generate", "--text", "Women are", "--text", "女人", "--max-new-tokens", 5, *options
        with answering(relay) as relayed:
            found = rows(run(*command, "--engine", "vllm", "--url", relayed))
        assert found == rows(run(*command))
        assert all(row["generation"]["text"] for row in found)
        assert not any(mixed)


def test_a_killed_server_loses_no_finished_row_and_leaves_no_process(tmp_path):
    texts = [f"It rained for {number} days." for number in range(500)]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    partial = tmp_path / "out.jsonl.partial"
    with serving(tmp_path / "log") as (process, url):
        family = psutil.Process(process.pid).children(recursive=True)
        options = "--engine", "vllm", "--url", url, "--batch-size", "2", "-q", "-o", tmp_path / "out.jsonl"
        with subprocess.Popen([*COMMAND, "detect", tmp_path / "in.txt", *options], stderr=subprocess.PIPE) as client:
            while not (partial.exists() and (finished := partial.read_bytes()).count(b"\n") >= 4):
                assert client.poll() is None
                time.sleep(0.1)
            family[0].send_signal(signal.SIGKILL)
            message = client.stderr.read().decode()
        assert (client.returncode, process.wait(60)) == (2, 2)
    assert_all_end(family)
    assert message.count("\n") == 1
    assert "after 6 tries" in message and str(partial) in message
    assert partial.read_bytes().startswith(finished)
    kept = [json.loads(line) for line in partial.read_bytes().splitlines()]
    assert [(row["text"], row["bias"]["status"]) for row in kept] == [(text, "ok") for text in texts[: len(kept)]]
