"""Graphs built once, kept in the cache folder, and opened on ONNX Runtime."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime
from filelock import FileLock

from biasfix.core.device import thread_limit
from biasfix.core.files import atomic, cache_folder
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.models.hub import Base

if TYPE_CHECKING:
    from biasfix.moderation.engines.int8.graph import Graph

_VERSION = 2  # raise it whenever a graph changes


def session(base: Base, identity: object, build: Callable[["Graph"], None]) -> onnxruntime.InferenceSession:
    """Open the graph that `build` makes. `identity` is all that it depends on besides the base model."""
    modified = None if base.revision else [path.stat().st_mtime_ns for path in hub.weight_files(base)]
    path = cache_folder() / f"{Path(base.name).name}-{digest(_VERSION, base, modified, identity)}.onnx"
    with suppress(Exception):  # absent or damaged; ONNX Runtime's errors share no narrower class
        return _open(path)
    with FileLock(path.with_suffix(".lock")):
        with suppress(Exception):  # another process may have built it meanwhile
            return _open(path)
        from biasfix.moderation.engines.int8.graph import Graph

        path.unlink(missing_ok=True)
        path.with_suffix(".data").unlink(missing_ok=True)
        with atomic(path) as scratch, path.with_suffix(".data").open("wb") as data:
            graph = Graph(data)
            build(graph)
            graph.save(scratch)
    return _open(path)


def _open(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # a plan would be kept for every shape of input
    options.intra_op_num_threads = thread_limit() or 0
    options.add_session_config_entry("session.force_spinning_stop", "1")  # several sessions share the cores
    _share_memory()
    options.add_session_config_entry("session.use_env_allocators", "1")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


@cache
def _share_memory() -> None:
    """One arena for all sessions, which take turns. Each would otherwise grow its own to fit its largest batch."""
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # the calling program may have registered its own allocator
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
