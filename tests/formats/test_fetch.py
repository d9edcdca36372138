"""Fetching from a real server on loopback."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from biasfix.formats.download.download import fetch
from biasfix.formats.download.sources import Source, sources
from support.command import refused, run


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = self.server.files.get(unquote(self.path), b"something else")
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:3] if fault == "cut" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("BIASFIX_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BIASFIX_DATA", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.files, made.faults, made.asked, made.url = {}, [], [], f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


def test_a_set_is_fetched_once_and_a_damaged_file_again(server, public_data):
    originals = {source.file: (public_data / "seat" / source.file).read_bytes() for source in sources()["seat"]}
    server.files = {f"/{s.repository}/{s.commit}/{s.path}": originals[s.file] for s in sources()["seat"]}
    done = run("data", "fetch", "seat", "--url", server.url)
    folder = Path(done.stdout.decode().strip())
    assert (done.stderr, len(server.asked)) == ("", 17)
    next(folder.iterdir()).write_text("damaged")
    run("data", "fetch", "seat", "--url", server.url)
    assert len(server.asked) == 18
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == originals


def test_passing_faults_are_tried_again_and_the_check_is_gits(server):
    content = "女士\n".encode()
    blob = subprocess.run(["git", "hash-object", "--stdin"], input=content, capture_output=True, check=True).stdout
    server.files, server.faults = {"/o/r/c/a b/x.json": content}, [503, "cut"]
    folder = fetch("set", [Source("a b/x.json", "o/r", "c", "a b/x.json", blob.decode().strip())], server.url, print)
    assert (folder / "a b/x.json").read_bytes() == content
    assert len(server.asked) == 3


@pytest.mark.parametrize(("faults", "expected"), [([], "not the expected"), ([404], "404"), (["cut"] * 3, "cut short")])
def test_a_bad_download_leaves_no_file(server, tmp_path, faults, expected):
    server.faults = list(faults)
    assert expected in refused("data", "fetch", "edos", "--url", server.url)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_users_own_folder_is_used_and_never_replaced(server, tmp_path):
    (tmp_path / "edos").mkdir()
    (tmp_path / "edos/edos_labelled_aggregated.csv").write_text("mine")
    done = run("data", "fetch", "edos", "--url", server.url, env={"BIASFIX_DATA": str(tmp_path)})
    assert (done.stdout.decode().strip(), server.asked) == (str(tmp_path / "edos"), [])
    assert "unverified" in done.stderr
    assert (tmp_path / "edos/edos_labelled_aggregated.csv").read_text() == "mine"


def test_the_sets_are_listed_and_an_unknown_one_is_refused(server):
    assert b"nlpcc2025" in run("data", "fetch").stdout
    assert "corgi-pm" in refused("data", "fetch", "corgi", "--url", server.url)


def test_every_upstream_file_is_listed(public_data):
    upstream = {tuple(line.split("\t")) for line in (public_data / "upstream.tsv").read_text().splitlines()[1:]}
    assert {(s.repository, s.commit, s.path, s.blob) for files in sources().values() for s in files} == upstream
