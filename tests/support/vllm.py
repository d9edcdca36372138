"""A real vLLM server, and canned replies for faults that a real one cannot be made to show."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from biasfix.moderation.engines.vllm.engine import served_names
from biasfix.moderation.packs.pack import Pack
from support.command import COMMAND

VLLM = os.environ.get("BIASFIX_TEST_VLLM", "")
needs_vllm = pytest.mark.skipif(not VLLM, reason="needs vLLM; set BIASFIX_TEST_VLLM to an environment that has it")

KEY = "a-key-for-tests"
PACK = Pack.open("instruct")
BASE = PACK.rewriter.base.name
NAMES = list(served_names(PACK).values())
ON_A_CPU = {"VLLM_TARGET_DEVICE": "cpu", "VLLM_CPU_OMP_THREADS_BIND": "nobind", "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
SMALL = "--enforce-eager --kv-cache-memory-bytes 1G --max-num-seqs 32 --block-size 32"


@contextmanager
def serving(log, before=()):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = f"{Path(VLLM, 'bin')}{os.pathsep}{os.environ['PATH']}"
    env = {"OMP_NUM_THREADS": "1"} | os.environ | ON_A_CPU | {"PATH": path, "VLLM_API_KEY": KEY}
    command = [*before, *COMMAND, "serve", "--port", str(port), "--", *SMALL.split()]
    with log.open("wb") as out, subprocess.Popen(command, env=env, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + 900
            while b"biasfix: ready" not in log.read_bytes():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
                time.sleep(0.5)
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def cards(root=BASE, name=BASE, adapters=NAMES, limit=1024):
    own = [{"id": adapter, "root": "/adapters", "parent": name} for adapter in adapters]
    return {"data": [{"id": name, "root": root, "max_model_len": limit}, *own]}


def completion(request, score=-1.0):
    """Each prompt's first token comes back as its answer."""
    top = {f"token_id:{token}": score for token in request.get("logprob_token_ids", [0])}
    found = [
        {"tokens": [f"token_id:{ids[0]}"], "token_logprobs": [-1], "top_logprobs": [top]} for ids in request["prompt"]
    ]
    return {"choices": [{"index": index, "logprobs": own} for index, own in enumerate(found)][::-1]}


def nearly(rewrite):
    """A record's `rewrite`, whose confidence follows the server's rounding."""
    if rewrite and "confidence" in rewrite:
        return rewrite | {"confidence": pytest.approx(rewrite["confidence"], abs=0.005)}
    return rewrite
