"""A task on Ray Data. This machine reads and writes, so the cluster needs neither the files nor the pack."""

import importlib.util
import json
import logging
import math
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.version import __version__
from biasfix.formats.read.rows import Row
from biasfix.moderation.jobs.task import Done, Task, Worker, packed, texts_of, unpacked
from biasfix.moderation.packs.pack import MANIFEST, Pack
from biasfix.text.markup import Passage

# Rows go out in rounds, which bounds the memory here. Workers load their models once in each.
_WINDOWS_EACH, _ROUND_ROWS, _ROUND_SIZE = 64, 1_000_000, 1 << 28
_KEY = "VLLM_API_KEY"


def check_address(address: str) -> None:
    """Ray itself would try a wrong one for many minutes."""
    if importlib.util.find_spec("ray") is None:
        raise BiasfixError('--ray: Ray is not installed; in the clone, run pip install ".[ray]"')
    if address in ("auto", "local"):
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise BiasfixError(
            f"--ray {address}: give the head's HOST:PORT, auto or local; Ray Data takes no ray:// client"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), 10).close()
    except OSError as error:
        raise BiasfixError(f"--ray {address}: {error.strerror or error}; start the cluster with `ray start`") from error


class _Actor:
    """A refusal travels as a value, since Ray would bury it in a traceback."""

    def __init__(self, task: Task, files: dict[str, bytes], version: str, key: str | None) -> None:
        self._folder = tempfile.TemporaryDirectory()
        for name, content in files.items():
            Path(self._folder.name, name).write_bytes(content)
        os.environ.update({_KEY: key} if key else {})
        self._task, self._version = replace(task, pack=self._folder.name), version
        self._worker: Worker | None = None

    def __call__(self, batch: Any) -> dict[str, list[Any]]:
        return {"index": list(batch["index"]), "answer": [json.dumps(self._answer(texts)) for texts in batch["texts"]]}

    def _answer(self, texts: str) -> list[Any] | str:
        if self._version != __version__:
            return f"it has biasfix {__version__}; install {self._version} on every node"
        try:
            self._worker = self._worker or self._task.start()
            given = [Passage(*text) if isinstance(text, list) else text for text in json.loads(texts)]
            return list(map(packed, self._worker.step(given)))
        except (BiasfixError, OSError) as error:
            return str(error)


@dataclass(frozen=True)
class Cluster:
    address: str
    task: Task
    pack: Pack
    most: int | None  # workers

    def __call__(self, windows: Iterator[list[Row]]) -> Done:
        with _connected(self.address) as ray:
            files = {part.weights: self.pack.verified(part) for part in self.pack.manifest.parts.values()}
            files[MANIFEST] = (self.pack.folder / MANIFEST).read_bytes()
            while True:
                resources = ray.cluster_resources()
                gpus = self.task.engine == "local" and self.task.precision != "int8" and resources.get("GPU", 0) >= 1
                workers = self.most or max(1, int(resources.get("GPU" if gpus else "CPU", 0)))
                held, failure = _gather(windows, workers)
                if held:
                    yield from self._round(ray, _shared_out(held, workers), workers, int(gpus), files)
                if failure:
                    raise failure
                if not held:
                    return

    def _round(self, ray: Any, held: list[list[Row]], workers: int, gpus: int, files: dict[str, bytes]) -> Done:
        items = [{"index": index, "texts": json.dumps(texts_of(rows))} for index, rows in enumerate(held)]
        answers = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            _Actor,
            batch_size=1,
            fn_constructor_args=(self.task, files, __version__, os.environ.get(_KEY)),
            compute=ray.data.ActorPoolStrategy(size=min(workers, len(items))),
            num_cpus=1,
            num_gpus=gpus,
        )
        early: dict[int, Any] = {}
        due = 0
        for item in answers.iter_rows():  # in any order
            early[int(item["index"])] = json.loads(item["answer"])
            while due in early:
                if isinstance(answer := early.pop(due), str):
                    raise BiasfixError(f"on a Ray worker: {answer}")
                yield held[due], list(map(unpacked, answer, held[due]))
                due += 1
        if due < len(held):
            raise BiasfixError(f"--ray {self.address}: rows went missing from {held[due][0].place} on; run it again")


def _gather(windows: Iterator[list[Row]], workers: int) -> tuple[list[list[Row]], BiasfixError | None]:
    """A round's windows, and the fault in the input that cut it short."""
    held: list[list[Row]] = []
    rows = size = 0
    try:
        for window in windows:
            held.append(window)
            rows, size = rows + len(window), size + sum(len(repr(row.fields)) for row in window)
            if len(held) >= _WINDOWS_EACH * workers or rows >= _ROUND_ROWS or size >= _ROUND_SIZE:
                break
    except BiasfixError as error:
        return held, error
    return held, None


def _shared_out(held: list[list[Row]], workers: int) -> list[list[Row]]:
    """Smaller windows, where there are too few to keep every worker busy."""
    most = math.ceil(sum(map(len, held)) / (4 * workers))
    return [rows[start : start + most] for rows in held for start in range(0, len(rows), most)]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    import ray
    import ray.data

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, include_dashboard=False)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        yield ray
    except (ray.exceptions.RayError, ConnectionError, RuntimeError) as error:
        cause = first_line(getattr(error, "cause", None) or error)
        raise BiasfixError(f"--ray {address}: {cause}; check the cluster, and that every node has biasfix") from error
    finally:
        ray.shutdown()
