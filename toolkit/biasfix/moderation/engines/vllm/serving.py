"""Starting vLLM for a pack, and stopping all of it."""

import ctypes
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import urllib3
from filelock import FileLock

from biasfix.core.arguments import as_list, public_function, require_range
from biasfix.core.errors import ServerError, UsageError
from biasfix.core.extras import missing_extra
from biasfix.core.files import StrPath, cache_folder
from biasfix.core.progress import log
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.models.address import is_loopback
from biasfix.models.vllm.client import API_KEY
from biasfix.models.vllm.stepper import MAX_LOGPROBS
from biasfix.moderation.engines.vllm.engine import served_base, served_names
from biasfix.moderation.packs.pack import Pack

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # those that vLLM takes
_CONTEXT = 2048  # tokens; the longest sentence fits with its rewrite
# The devices of NVIDIA, AMD and WSL, where vLLM's LoRA kernels take half precision only. Our own torch is not asked,
# since vLLM may have another.
_GPUS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_GRACE = 20.0  # seconds between SIGTERM and SIGKILL
_SET_PARENT_DEATH_SIGNAL = 1


@public_function
def serve(
    pack: StrPath = "instruct",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    flags: Sequence[str] = (),
    dry_run: bool = False,
) -> list[str]:
    """Run vLLM with a pack's adapters until Ctrl-C or SIGTERM, and return its command. `flags` go to `vllm serve`.

    Call it from the main thread. With `dry_run`, the adapters are written and nothing is started.
    """
    require_range("--port", port, 1, 65535)
    flags = as_list(flags)
    if misplaced := [flag for flag in flags if flag.partition("=")[0] in ("--host", "--port")]:
        raise UsageError(f"{misplaced[0]}: biasfix passes this flag to vLLM itself", "put it before the --")
    arguments = [*_arguments(Pack.open(pack), host, port), *flags]
    if dry_run:
        return ["vllm", *arguments]
    if not (program := shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")):
        raise missing_extra("vllm", "serve")
    command = [program, *arguments]
    _require_free_port(host, port)
    if not is_loopback(host):
        log.warning(
            f"--host {host}: anyone who can reach this machine can use the server; put it behind a firewall or a "
            f"proxy, since {API_KEY} does not protect all of vLLM's routes"
        )
    pack_option = "" if pack == "instruct" else f" --pack {shlex.quote(str(pack))}"
    _run(command, host, port, pack_option)
    return command


def _arguments(pack: Pack, host: str, port: int) -> list[str]:
    """What follows `vllm`. The adapters that it names are written to the cache folder."""
    base = served_base(pack)
    names = served_names(pack)
    folder = _export_adapters(pack)
    rank = max(part.rank for part, _ in pack.adapters.values())
    options = {
        "--revision": base.revision,
        "--host": host,
        "--port": port,
        "--dtype": None if any(Path(device).exists() for device in _GPUS) else "float32",
        "--max-model-len": min(_CONTEXT, hub.config(base).get("max_position_embeddings") or _CONTEXT),
        "--max-logprobs": MAX_LOGPROBS,
        "--max-loras": len(names) + 1,  # with no slot spare, a request to the base model would get an adapter
        "--max-lora-rank": next((allowed for allowed in _RANKS if allowed >= rank), rank),
    }
    flags = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
    modules = [f"{served}={folder / name}" for name, served in names.items()]
    return ["serve", base.name, "--lora-modules", *modules, "--enable-lora", *flags]


def _export_adapters(pack: Pack) -> Path:
    # The name holds a hash, since a running server may still be reading the adapters of an earlier pack.
    folder = cache_folder() / f"adapters-{digest(pack.manifest.parts)}"
    with FileLock(folder.with_suffix(".lock")):
        pack.export(folder)  # every time, from the pack's verified weights, so that no damaged copy is served
    return folder


def _require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ServerError(f"{host}:{port}: cannot listen there ({cause})", "choose another --port or --host") from error


def _run(command: list[str], host: str, port: int, pack_option: str) -> None:
    """Run until a signal arrives. vLLM's engine outlives its API server, so the whole process group is ended."""
    stop = threading.Event()
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup ignores it
        signals.append(signal.SIGHUP)
    old_handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
    announced = False
    server = subprocess.Popen(
        command, env=_environment(host), stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=_end_with_parent
    )
    try:
        while not stop.is_set() and server.poll() is None:
            if not announced and (announced := _is_healthy(url)):
                log.info("ready; use --engine vllm --url %s%s", url, pack_option)
            time.sleep(0.25)
    finally:
        _end(server)
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
    if not stop.is_set() and server.returncode:
        raise ServerError(f"vLLM ended with status {server.returncode}", "its own messages above show the cause")


def _environment(host: str) -> dict[str, str]:
    quiet = {"VLLM_NO_USAGE_STATS": "1"}
    # vLLM's processes also listen for each other, by default on the machine's outer address.
    inner = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    return quiet | (inner if is_loopback(host) else {}) | dict(os.environ)


def _end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)


def _is_healthy(url: str) -> bool:
    with suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", f"{url}/health", timeout=2, retries=False).status == 200
    return False


def _end(server: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE)
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
