"""The serve command."""

import shlex
from typing import Annotated

from typer import Argument, Option

import biasfix


def serve(
    flags: Annotated[
        list[str] | None, Argument(help="More flags for vllm serve, after --.", metavar="[-- FLAG...]")
    ] = None,
    pack: Annotated[str, Option(help="instruct, or a folder made by train --recipe instruct or paper.")] = "instruct",
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Write the adapters and print the command, but start nothing.")
    ] = False,
) -> None:
    """Start vLLM with a pack's adapters, for --engine vllm. Ctrl-C stops it. VLLM_API_KEY sets its key.

    Example: biasfix serve --port 8000 -- --gpu-memory-utilization 0.5
    """
    command = biasfix.serve(pack, host=host, port=port, flags=flags or [], dry_run=dry_run)
    if dry_run:
        print(shlex.join(command))
