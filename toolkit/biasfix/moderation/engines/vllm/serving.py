"""Starting vLLM for a pack, and stopping all of it."""

import ctypes
import ipaddress
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import urllib3
from filelock import FileLock

from biasfix.core.errors import BiasfixError
from biasfix.core.files import cache_folder
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.models.vllm.stepper import MOST_TOKENS
from biasfix.moderation.engines.vllm.adapters import served_base, served_names
from biasfix.moderation.packs.pack import Pack

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # those that vLLM takes
_CONTEXT = 2048  # tokens; the longest sentence fits with its rewrite
# The devices of NVIDIA, AMD and WSL, where vLLM's LoRA kernels take half precision only. Our own torch is not asked,
# since vLLM may have another.
_GPUS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_GRACE = 20.0  # seconds
_SET_PARENT_DEATH_SIGNAL = 1


def executable() -> str:
    found = shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")
    if found is None:
        raise BiasfixError("vLLM is not installed; in a clone of biasfix, run: pip install '.[vllm]'")
    return found


def arguments(pack: Pack, host: str, port: int) -> list[str]:
    """What follows `vllm`. The adapters that it names are written to the cache folder."""
    base, names = served_base(pack), served_names(pack)
    folder, rank = _exported(pack), max(part.rank for part in pack.manifest.parts.values())
    options = {
        "--revision": base.revision,
        "--host": host,
        "--port": port,
        "--dtype": None if any(Path(device).exists() for device in _GPUS) else "float32",
        "--max-model-len": min(_CONTEXT, hub.config(base).get("max_position_embeddings") or _CONTEXT),
        "--max-logprobs": MOST_TOKENS,
        "--max-loras": len(names) + 1,  # with no slot spare, a request to the base model would get an adapter
        "--max-lora-rank": next((allowed for allowed in _RANKS if allowed >= rank), rank),
    }
    flags = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
    modules = [f"{served}={folder / name}" for name, served in names.items()]
    return ["serve", base.name, "--lora-modules", *modules, "--enable-lora", *flags]


def _exported(pack: Pack) -> Path:
    from biasfix.moderation.packs.export import export

    # A new folder takes its name only once it is whole, and a running server may be reading an earlier one.
    folder = cache_folder() / f"adapters-{digest(pack.manifest.parts)}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                export(pack, Path(scratch, "adapters"))
                Path(scratch, "adapters").rename(folder)
    return folder


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BiasfixError(f"{host}:{port}: cannot listen there ({cause}); choose another --port or --host") from error


def run(command: list[str], host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until a signal asks to stop. vLLM's engine outlives its API server, so the whole process group is ended."""
    asked: list[int] = []

    def ask(number: int, _: Any) -> None:
        asked.append(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, ask)
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url, announced = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}", False
    server = subprocess.Popen(
        command, env=_environment(host), stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=_end_with_parent
    )
    try:
        while not asked and server.poll() is None:
            if not announced and (announced := _is_healthy(url)):
                ready(url)
            time.sleep(0.25)
    finally:
        _end(server)
    if not asked and server.returncode:
        raise BiasfixError(f"vLLM ended with status {server.returncode}; its own messages above give the cause")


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
