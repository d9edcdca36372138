"""Downloads from a mirror on loopback. The hub's client reads its settings at import, so each run is a process."""

import hashlib
import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.command import refused, run
from support.samples import BIASED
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
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.status, server.requests = None, 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pack(tmp_path):
    """The tiny pack, with its base models on the hub."""
    folder = shutil.copytree(TINY_PACK, tmp_path / "pack")
    text = (folder / "manifest.json").read_text().replace(TINY_BASES.as_posix(), "tiny")
    (folder / "manifest.json").write_text(text.replace('"revision": null', f'"revision": {json.dumps(COMMIT)}'))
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
