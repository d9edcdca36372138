"""A damaged graph is built again, and no other failure touches the cache."""

import os
import shutil

import numpy as np
import pytest

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.sessions import session
from support.command import run
from support.samples import BIASED
from support.tiny_pack import TINY, TINY_BASES

BASE = Base(str(TINY_BASES / "encoder"))
DAMAGE = {
    "zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "cut": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BIASFIX_CACHE", str(tmp_path))
    return tmp_path


def detect():
    return run("detect", *TINY, "--text", BIASED["en"])


def stamps(cache):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in cache.iterdir() if path.is_file()}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["data", "onnx", "sha256"])
def test_a_damaged_graph_is_built_again(cache, suffix, damage):
    expected = detect()
    path = max(cache.glob(f"*.{suffix}"), key=os.path.getsize)  # a tiny graph can have an empty data file
    before = path.stat()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    rebuilt = detect()
    assert rebuilt.stdout == expected.stdout
    assert "damaged" in rebuilt.stderr
    files = stamps(cache)
    assert detect().stderr == expected.stderr
    assert stamps(cache) == files


def test_a_graph_with_no_checksums_is_not_trusted(cache):
    expected = detect()
    for data in cache.glob("*.data"):
        data.with_suffix(".sha256").unlink()
        data.write_bytes(bytes(data.stat().st_size))
    rebuilt = detect()
    assert (rebuilt.stdout, rebuilt.stderr) == (expected.stdout, expected.stderr)


def test_an_intact_graph_that_cannot_be_loaded_is_kept(cache):
    def unloadable(graph):
        graph.output(graph.op("NoSuchOperator", graph.input("x", np.float32, [1])))

    with pytest.raises(ModelError, match="cannot be loaded"):
        session(BASE, "unloadable", unloadable)
    files = stamps(cache)
    with pytest.raises(ModelError, match="cannot be loaded"):
        session(BASE, "unloadable", pytest.fail)
    assert stamps(cache) == files


def test_a_failed_build_leaves_no_file(cache):
    def interrupted(graph):
        graph.constant(np.zeros(10_000))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        session(BASE, "interrupted", interrupted)
    assert {path.suffix for path in cache.iterdir()} <= {".lock"}


@pytest.mark.parametrize(("name", "read"), [("config.json", hub.config), ("tokenizer.json", hub.tokenizer)])
def test_a_models_damaged_json_is_named(tmp_path, name, read):
    path = shutil.copytree(BASE.name, tmp_path / "model") / name
    path.write_bytes(DAMAGE["zeroed"](path.read_bytes()))
    with pytest.raises(ModelError, match=f"{name}: damaged"):
        read(Base(str(path.parent)))


def test_damaged_adapters_are_never_served(cache):
    run("serve", "--dry-run")
    path = min(cache.glob("adapters-*/*/*.safetensors"))
    whole = path.read_bytes()
    path.write_bytes(DAMAGE["zeroed"](whole))
    run("serve", "--dry-run")
    assert path.read_bytes() == whole
