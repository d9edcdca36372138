"""The serve command."""

import os
import shlex
from typing import Annotated

from typer import Argument, Option

from biasfix.cli.messages import say
from biasfix.core.errors import BiasfixError

_OURS = ("--host", "--port")


def serve(
    flags: Annotated[
        list[str] | None, Argument(help="More flags for vllm serve, after --.", metavar="[-- FLAG...]")
    ] = None,
    pack: Annotated[str, Option(help="instruct, or a folder made by train --recipe instruct or paper.")] = "instruct",
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Write the adapters and print the command, but start nothing.")
    ] = False,
) -> None:
    """Start vLLM with a pack's adapters, for --engine vllm. Ctrl-C stops it. VLLM_API_KEY sets its key.

    Example: biasfix serve --port 8000 -- --gpu-memory-utilization 0.5
    """
    from biasfix.models.vllm.client import API_KEY
    from biasfix.moderation.engines.vllm import serving
    from biasfix.moderation.engines.vllm.adapters import served_base
    from biasfix.moderation.packs.pack import Pack

    if late := [flag for flag in flags or [] if flag.partition("=")[0] in _OURS]:
        raise BiasfixError(f"{late[0]}: give it before the --")
    chosen = Pack.open(pack)
    served_base(chosen)
    if dry_run:
        print(shlex.join(["vllm", *serving.arguments(chosen, host, port), *(flags or [])]))
        return
    program = serving.executable()
    serving.check_free(host, port)
    if not serving.is_loopback(host) and not os.environ.get(API_KEY):
        say(f"--host {host}: anyone who can reach this machine can use the server; set {API_KEY} to require a key")
    usage = "" if pack == "instruct" else f" --pack {shlex.quote(pack)}"
    command = [program, *serving.arguments(chosen, host, port), *(flags or [])]
    serving.run(command, host, port, lambda url: say(f"ready; use --engine vllm --url {url}{usage}"))
