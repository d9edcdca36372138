"""Fetching from a real server on loopback."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from biasfix import DownloadError, OutputError, UsageError
from biasfix.core.locks import exclusive
from biasfix.formats.download import api
from biasfix.formats.download.api import fetch_data
from biasfix.formats.download.sources import PinnedFile, sources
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
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.faults, httpd.asked, httpd.url = {}, [], [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def tiny_set(server, monkeypatch):
    """The content of the only file of the data set "tiny". git itself computes the blob id."""
    content = "女士\n".encode()
    blob = subprocess.run(["git", "hash-object", "--stdin"], input=content, capture_output=True, check=True).stdout
    pin = PinnedFile("a b/x.json", "o/r", "c", "a b/x.json", blob.decode().strip())
    monkeypatch.setattr(api, "sources", lambda: {"tiny": [pin]})
    server.files = {"/o/r/c/a b/x.json": content}
    return content


def test_fetch_data_returns_folders_and_downloads_only_what_is_missing_or_damaged(server, tiny_set, tmp_path):
    steps = []
    assert fetch_data("all", url=server.url, progress=lambda *step: steps.append(step)) == {
        "tiny": tmp_path / "data/tiny"
    }
    assert steps == [("tiny", 1, 1)]
    path = fetch_data(["tiny"], url=server.url)["tiny"] / "a b/x.json"
    assert len(server.asked) == 1
    path.write_text("damaged")
    fetch_data("tiny", url=server.url)
    assert (path.read_bytes(), len(server.asked)) == (tiny_set, 2)


def test_one_run_at_a_time_fetches_a_set(server, tiny_set, tmp_path):
    (folder := tmp_path / "data/tiny").mkdir(parents=True)
    with exclusive(folder), pytest.raises(OutputError, match="another run is writing"):
        fetch_data("tiny", url=server.url)
    assert not server.asked


def test_errors_have_their_classes(server, tiny_set):
    with pytest.raises(UsageError, match="no such data set"):
        fetch_data("other", url=server.url)
    with pytest.raises(UsageError, match="--url"):
        fetch_data("tiny", url=server.url.removeprefix("http://"))
    server.faults = [404]
    with pytest.raises(DownloadError, match="404"):
        fetch_data("tiny", url=server.url)
    assert len(server.asked) == 1


def test_a_proxy_in_the_environment_is_used(server, tiny_set, monkeypatch):
    """The server is also the proxy. A request to a proxy names the whole address."""
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    server.files = {f"{server.url}/o/r/c/a b/x.json": tiny_set}
    assert (fetch_data("tiny", url=server.url)["tiny"] / "a b/x.json").read_bytes() == tiny_set


@pytest.mark.slow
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


def test_temporary_faults_are_retried(server, tiny_set):
    server.faults = [503, "cut"]
    assert (fetch_data("tiny", url=server.url)["tiny"] / "a b/x.json").read_bytes() == tiny_set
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


@pytest.mark.slow
def test_every_upstream_file_is_listed(public_data):
    upstream = {tuple(line.split("\t")) for line in (public_data / "upstream.tsv").read_text().splitlines()[1:]}
    assert {(s.repository, s.commit, s.path, s.blob) for files in sources().values() for s in files} == upstream
