"""Running a task on Ray Data. This machine reads and writes, so the cluster needs neither the files nor the pack."""

import json
import logging
import math
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasfix.core.device import DEVICE_VARIABLE, chosen_device
from biasfix.core.errors import BiasfixError, InputError, ServerError, UsageError, first_line
from biasfix.core.extras import require_extra
from biasfix.core.version import __version__
from biasfix.formats.read.rows import Row
from biasfix.models.address import KEY_VARIABLES
from biasfix.moderation.jobs.task import Results, Task, Worker, decode_record, encode_record, texts_of
from biasfix.moderation.packs.pack import MANIFEST, Pack
from biasfix.text.markup import Passage

# Rows are sent in rounds, which bounds this machine's memory. Workers load their models once in each round.
_ROUND_BATCHES_PER_WORKER = 64
_ROUND_ROWS = 1_000_000
_ROUND_CHARACTERS = 1 << 28


class _Environment:
    """Variables for the workers. Ray can log an actor's arguments, lists and dicts in full, so this hides the key."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.variables = variables


class _Actor:
    """A worker in the cluster. It returns errors as strings, since Ray would wrap a raised one in a long traceback."""

    def __init__(self, task: Task, pack_files: dict[str, bytes], version: str, environment: _Environment) -> None:
        self._folder = tempfile.TemporaryDirectory()
        for name, content in pack_files.items():
            Path(self._folder.name, name).write_bytes(content)
        os.environ.update(environment.variables)
        self._task = replace(task, pack=self._folder.name)
        self._version = version
        self._worker: Worker | None = None

    def __call__(self, batch: Any) -> dict[str, list[Any]]:
        return {"index": list(batch["index"]), "answer": [json.dumps(self._answer(texts)) for texts in batch["texts"]]}

    def _answer(self, texts: str) -> list[Any] | str:
        if self._version != __version__:
            return f"it has biasfix {__version__}; install {self._version} on every node"
        try:
            self._worker = self._worker or Worker(self._task)
            passages = [Passage(*text) if isinstance(text, list) else text for text in json.loads(texts)]
            return list(map(encode_record, self._worker.process(passages)))
        except (BiasfixError, OSError) as error:
            return str(error)


@dataclass
class Cluster:
    address: str
    task: Task
    pack: Pack
    workers: int | None  # None is one for each CPU, or for each GPU

    def __post_init__(self) -> None:
        require_extra("ray", "--ray")
        device = chosen_device().partition(":")[0]  # Ray shows each worker only its own GPU, so cuda:N becomes cuda
        self.uses_gpus = device == "cuda" and self.task.engine != "vllm" and self.task.precision != "int8"
        self.environment = _Environment({DEVICE_VARIABLE: device})
        if (variable := KEY_VARIABLES.get(self.task.engine)) and (key := os.environ.get(variable)):
            self.environment.variables[variable] = key
        if self.address not in ("auto", "local"):
            _check_address(self.address)

    def __call__(self, batches: Iterator[list[Row]]) -> Results:
        # Ray prints its nodes' warnings on standard output, where they would be mixed with the rows.
        with redirect_stdout(sys.stderr), _connected(self.address) as ray:
            pack_files = {part.weights: self.pack.verified(part) for part in self.pack.manifest.parts.values()}
            pack_files[MANIFEST] = (self.pack.folder / MANIFEST).read_bytes()
            while True:
                workers = self.worker_count(ray.cluster_resources())
                round_batches, input_error = _read_round(batches, workers)
                if round_batches:
                    yield from self._run_round(ray, round_batches, workers, pack_files)
                if input_error:
                    raise input_error
                if not round_batches:
                    return

    def worker_count(self, resources: dict[str, float]) -> int:
        available = int(resources.get("GPU" if self.uses_gpus else "CPU", 0))
        if self.uses_gpus and not available:  # Ray would wait for one for ever
            raise ServerError(f"--ray {self.address}: the cluster has no GPU", f"add one, or unset {DEVICE_VARIABLE}")
        return self.workers or max(1, available)

    def _run_round(self, ray: Any, batches: list[list[Row]], workers: int, pack_files: dict[str, bytes]) -> Results:
        # If there are fewer than four batches for each worker, they are split, so that every worker stays busy.
        size = math.ceil(sum(map(len, batches)) / (4 * workers))
        batches = [rows[start : start + size] for rows in batches for start in range(0, len(rows), size)]
        items = [{"index": index, "texts": json.dumps(texts_of(rows))} for index, rows in enumerate(batches)]
        answers = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            _Actor,
            batch_size=1,
            fn_constructor_args=(self.task, pack_files, __version__, self.environment),
            compute=ray.data.ActorPoolStrategy(size=min(workers, len(items))),
            num_cpus=1,
            num_gpus=1 if self.uses_gpus else 0,
        )
        arrived: dict[int, Any] = {}  # answers come in any order, and wait here for their turn
        turn = 0
        for item in answers.iter_rows():
            arrived[int(item["index"])] = json.loads(item["answer"])
            while turn in arrived:
                if isinstance(answer := arrived.pop(turn), str):
                    raise ServerError(f"on a Ray worker: {answer}")
                yield batches[turn], list(map(decode_record, answer, batches[turn]))
                turn += 1
        if turn < len(batches):
            raise ServerError(f"--ray {self.address}: rows were lost from {batches[turn][0].place} on", "run it again")


def _check_address(address: str) -> None:
    """Refuse a wrong address at once. Ray would keep trying it for many minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        hint = "pass the head's HOST:PORT, auto or local; Ray Data takes no ray:// client"
        raise UsageError(f"--ray {address}: not valid", hint)
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        hint = "start the cluster with `ray start`"
        raise ServerError(f"--ray {address}: {error.strerror or error}", hint) from error


def _read_round(batches: Iterator[list[Row]], workers: int) -> tuple[list[list[Row]], InputError | None]:
    """The next round's batches, and the error in the input that ended the round early, if any."""
    taken: list[list[Row]] = []
    rows = characters = 0
    try:
        for batch in batches:
            taken.append(batch)
            rows += len(batch)
            characters += sum(len(repr(row.fields)) for row in batch)
            has_enough = len(taken) >= _ROUND_BATCHES_PER_WORKER * workers
            if has_enough or rows >= _ROUND_ROWS or characters >= _ROUND_CHARACTERS:
                break
    except InputError as error:
        return taken, error
    return taken, None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    import ray
    import ray.data

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, include_dashboard=False)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler would exit with no word about --resume
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        yield ray
    except (ray.exceptions.RayError, ConnectionError, RuntimeError) as error:
        cause = first_line(getattr(error, "cause", None) or error)
        raise ServerError(f"--ray {address}: {cause}", "check the cluster, and that every node has biasfix") from error
    finally:
        ray.shutdown()
