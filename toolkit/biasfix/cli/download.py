"""The download command."""

from typing import Annotated

from typer import Option

import biasfix


def download(pack: Annotated[str, Option(help="default, instruct, or a folder made by train.")] = "default") -> None:
    """Download every model that a pack needs, for a machine that will go offline, and print their folders.

    HF_HOME names the cache, and HF_ENDPOINT a mirror.

    Example: HF_HOME=models biasfix download
    """
    for folder in biasfix.download(pack).values():
        print(folder)
