"""Graphs built once, kept in the cache folder, verified, and opened on ONNX Runtime."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime
from filelock import FileLock

from biasfix.core.checksums import checksum, is_intact
from biasfix.core.device import thread_limit
from biasfix.core.errors import ModelError, first_line
from biasfix.core.files import atomic, cache_folder
from biasfix.core.progress import log
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.models.hub import Base

if TYPE_CHECKING:
    from biasfix.moderation.engines.int8.graph import Graph

_VERSION = 2  # raise it whenever a graph changes


def session(base: Base, identity: object, build: Callable[["Graph"], None]) -> onnxruntime.InferenceSession:
    """Open the graph that `build` makes. `identity` is all that it depends on besides the base model."""
    modified = None if base.revision else [path.stat().st_mtime_ns for path in hub.fetch_all(base)]
    path = cache_folder() / f"{Path(base.name).name}-{digest(_VERSION, base, modified, identity)}.onnx"
    if not _is_ready(path):
        with FileLock(path.with_suffix(".lock")):
            if not _is_ready(path):  # another process may have built it meanwhile
                if path.with_suffix(".sha256").exists():
                    log.warning("%s: its cached graph is damaged, and is built again", base.name)
                _build(path, build)
    try:
        return _open(path)
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        hint = "its files are intact, so free some memory, or raise the limits on memory and threads"
        raise ModelError(f"{base.name}: cannot be loaded ({first_line(error)})", hint) from error


def _files(path: Path) -> list[Path]:
    return [path.with_suffix(".data"), path]


def _is_ready(path: Path) -> bool:
    """False if a file is missing or damaged. A file that cannot be read proves neither, so that error is raised."""
    try:
        sums = path.with_suffix(".sha256").read_text(encoding="latin-1").split()
        return len(sums) == len(_files(path)) and all(map(is_intact, _files(path), sums))
    except FileNotFoundError:
        return False


def _build(path: Path, build: Callable[["Graph"], None]) -> None:
    """Files that are already there stay until the new ones are whole. The checksums are written last."""
    from biasfix.moderation.engines.int8.graph import Graph

    scratch = path.with_suffix(".part") / path.name  # the graph holds its data file's name, so the names must stay
    scratch.parent.mkdir(exist_ok=True)
    try:
        with scratch.with_suffix(".data").open("wb") as data:
            graph = Graph(data)
            build(graph)
            graph.save(scratch)
        sums = [checksum(new.replace(old)) for new, old in zip(_files(scratch), _files(path), strict=True)]
    finally:
        shutil.rmtree(scratch.parent, ignore_errors=True)
    with atomic(path.with_suffix(".sha256")) as listing:
        listing.write_text("\n".join(sums), encoding="latin-1")


def _open(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # a plan would be kept for every shape of input
    options.intra_op_num_threads = thread_limit() or 0
    options.add_session_config_entry("session.force_spinning_stop", "1")  # several sessions share the cores
    _share_memory()
    options.add_session_config_entry("session.use_env_allocators", "1")
    # With its fallback, a failure is printed on standard output, among the rows.
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"], enable_fallback=0)


@cache
def _share_memory() -> None:
    """One arena for all sessions, which take turns. Each would otherwise grow its own to fit its largest batch."""
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # the calling program may have registered its own allocator
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
