"""Downloads from a mirror on loopback. The hub's client reads its settings at import, so each run is a process."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from msgspec import convert, to_builtins
from msgspec.structs import replace

from biasfix.moderation.packs.manifest import JUDGEMENTS, Critic
from biasfix.moderation.packs.pack import HEADS, Pack, save_weights
from biasfix.moderation.packs.prompts import POOLS
from support.command import refused, run
from support.language_models import corpus
from support.samples import BIASED, ROOT, save, written
from support.tables import ROLES, leaky, write
from support.tiny_pack import TINY, TINY_BASES, TINY_PACK

COMMIT = "a" * 40


class Mirror(BaseHTTPRequestHandler):
    """Serves the tiny models as tiny/NAME. A missing file gets a plain 404, without the hub's own headers."""

    def do_GET(self):
        _, _, model, _, _, name = self.path.split("/")
        path = TINY_BASES / model / name
        status = self.server.status or (200 if path.is_file() else 404)
        content = path.read_bytes() if status == 200 else b""
        self.server.requests += 1
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if content:
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[::-1] if name == self.server.garbled else content)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.status, server.garbled, server.requests = None, None, 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pack(tmp_path):
    """The tiny pack, with its base models on the hub, and with critics of its own that accept every draft."""
    folder = shutil.copytree(TINY_PACK, tmp_path / "pack")
    text = (folder / "manifest.json").read_text().replace(TINY_BASES.as_posix(), "tiny")
    (folder / "manifest.json").write_text(text.replace('"revision": null', f'"revision": {json.dumps(COMMIT)}'))
    manifest = Pack.open(folder).manifest
    width = json.loads((TINY_BASES / "encoder/config.json").read_bytes())["hidden_size"]
    head = {"weight": np.zeros((len(JUDGEMENTS), POOLS * width)), "bias": 9 * np.eye(len(JUDGEMENTS))[0]}
    weights, sha256 = save_weights(folder, "critic", {HEADS: head})
    critic = convert(to_builtins(manifest.experts["en"]) | {"weights": weights, "sha256": sha256}, Critic)
    Pack(folder, replace(manifest, critics=dict.fromkeys(manifest.experts, critic))).save()
    return folder


def using(port, tmp_path):
    env = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_CACHE": str(tmp_path / "hub")}
    return {"process": True, "env": env | {"HF_HUB_ETAG_TIMEOUT": "1", "BIASFIX_CACHE": str(tmp_path / "graphs")}}


def test_after_download_nothing_more_is_requested(mirror, pack, tmp_path):
    options = using(mirror.server_port, tmp_path)
    folders = run("download", "--pack", pack, **options).stdout
    assert len(folders.splitlines()) == 3
    assert list(tmp_path.glob("hub/*decoder/snapshots/*/tokenizer_config.json"))
    mirror.requests = 0
    texts = "\n".join(BIASED.values())
    assert run("download", "--pack", pack, **options).stdout == folders
    assert run("rewrite", "--pack", pack, stdin=texts, **options).stdout == run("rewrite", *TINY, stdin=texts).stdout
    assert mirror.requests == 0


@pytest.mark.parametrize(("status", "hint"), [(503, "HF_ENDPOINT to a mirror"), (403, "HF_TOKEN")])
def test_a_failing_mirror_is_named_with_its_status(mirror, pack, tmp_path, status, hint):
    mirror.status = status
    message = refused("download", "--pack", pack, **using(mirror.server_port, tmp_path))
    assert f"127.0.0.1:{mirror.server_port} (status {status})" in message
    assert hint in message
    assert mirror.requests <= 3


def test_a_network_that_never_answers_is_given_up_on(pack, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        message = refused("detect", "--pack", pack, "--text", "Hello.", **using(silent.getsockname()[1], tmp_path))
    assert "timed out" in message
    assert "biasfix download" in message


def test_damaged_weights_are_downloaded_again_and_kept_until_then(mirror, pack, tmp_path):
    options = using(mirror.server_port, tmp_path)
    run("download", "--pack", pack, **options)
    (weights,) = tmp_path.glob("hub/*encoder/snapshots/*/model.safetensors")
    whole = weights.read_bytes()
    weights.write_bytes(damaged := whole[:-5000] + bytes(5000))
    mirror.status = 503
    assert "model.safetensors: damaged, and cannot" in refused("detect", "--pack", pack, stdin="Hello.", **options)
    assert weights.read_bytes() == damaged
    mirror.status = None
    assert "downloaded again" in run("detect", "--pack", pack, stdin="Hello.", **options).stderr
    assert weights.read_bytes() == whole


def test_a_garbled_download_is_never_used(mirror, pack, tmp_path):
    mirror.garbled = "model.safetensors"
    for _ in range(2):
        message = refused("detect", "--pack", pack, stdin="Hello.", **using(mirror.server_port, tmp_path))
        assert "wrong checksum" in message


OFFLINE = """
import json, sys
from pathlib import Path
from biasfix.cli import main

def attempts():
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    counts = dict(zip(names, counts)) | dict(map(str.split, Path("/proc/net/snmp6").read_text().splitlines()))
    return int(counts["OutNoRoutes"]) + int(counts["Ip6OutNoRoutes"])

results = []
for words in json.load(sys.stdin):
    try:
        main(words)
    except SystemExit as stop:
        results.append([words[0], stop.code or 0, attempts() > 0])
Path("results.json").write_text(json.dumps(results))
"""


@pytest.mark.slow
def test_with_its_models_at_hand_no_command_tries_to_connect(mirror, pack, sets, tmp_path):
    """In a network namespace with no routes, the kernel counts every attempt, even a native library's."""
    if sys.platform != "linux" or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("needs a network namespace")
    options = using(mirror.server_port, tmp_path)
    run("download", "--pack", pack, **options)
    rows = save(tmp_path / "rows.jsonl", written("en")[:80])
    table = write(tmp_path / "table.csv", leaky(speakers=10, rows_each=20))
    task = save(tmp_path / "task.json", [{"text": BIASED["zh"], "ori_sentence": BIASED["zh"]}])
    model = "--model", f"tiny/decoder@{COMMIT}"
    commands = [
        ["download", "--pack", pack],
        ["detect", "--pack", pack, rows, "-o", "judged.jsonl"],
        ["classify", "--pack", pack, "--precision", "float32", "--text", BIASED["en"]],
        ["rewrite", "--pack", pack, "--text", BIASED["zh"], "-o", "rewritten.jsonl"],
        ["score", "--pack", pack, "rewritten.jsonl", "--gold", "gold.jsonl"],
        ["submit", "--pack", pack, "--detection", task, "--mitigation", task, "--team", "a", "-o", "a.zip"],
        ["train", rows, "--from", pack, "--part", "en", "--epochs", "1", "-o", "trained"],
        ["data", "fetch"],
        ["swap", "--text", BIASED["zh"]],
        ["report", "judged.jsonl", "-o", "report.html"],
        ["calibrate", "--pack", pack, rows, "-o", "policy.json"],
        ["rebalance", table, *ROLES, "--strategy", "equal-cells", "-o", "balanced.csv"],
        ["fairness", table, *ROLES, "--strategy", "equal-cells", "--trees", "2"],
        ["generate", *model, "--text", "Women are", "--max-new-tokens", "2"],
        ["audit", "crows", *model, "--data", sets],
        ["debias", corpus(tmp_path / "corpus.txt"), *model, "--method", "sentence-debias", "-o", "debiased"],
        ["compare", "debiased", "--test", "crows", "--data", sets],
    ]
    save(tmp_path / "gold.jsonl", [{"text": BIASED["zh"], "rewrite": "谁都可以在家带孩子。"}])
    uncached = ["generate", "--model", "tiny/absent", "--text", "Women are"]  # shows that attempts are counted
    (home := tmp_path / "home").mkdir()
    env = os.environ | options["env"] | {"HOME": str(home), "PYTHONPATH": str(ROOT / "toolkit")}
    given = json.dumps([*commands, uncached], default=str)
    program = ["unshare", "-rn", sys.executable, "-c", OFFLINE]
    done = subprocess.run(program, input=given, text=True, env=env, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    expected = [*([words[0], 0, False] for words in commands), ["generate", 2, True]]
    assert json.loads((tmp_path / "results.json").read_text()) == expected, done.stderr
    assert not [path for path in home.rglob("*") if "onnx" in path.name.lower()], "telemetry would store an id here"
