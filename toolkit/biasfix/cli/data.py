"""The data commands."""

from typing import Annotated

import typer

from biasfix.cli.messages import step_progress
from biasfix.formats.download.sources import DEFAULT_URL, sources

app = typer.Typer(no_args_is_help=True, help="Download public data sets for training, scoring and audits.")


@app.command()
def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Sets such as corgi-pm or nlpcc2025, or all. Omit to list them.", metavar="[NAME]..."),
    ] = None,
    url: Annotated[
        str, typer.Option(help="The server, or a mirror that has the files at OWNER/REPOSITORY/COMMIT/PATH.")
    ] = DEFAULT_URL,
) -> None:
    """Download and verify data sets, and print their folders. Set BIASFIX_DATA to use a folder other than the cache.

    Example: biasfix data fetch corgi-pm
    """
    from biasfix.formats.download.api import fetch_data

    if not names:
        for name, files in sources().items():
            print(f"{name:14}{', '.join(dict.fromkeys(file.repository for file in files))}")
        return
    with step_progress(brief=True) as progress:
        folders = fetch_data(names, url=url, progress=progress)
    print(*folders.values(), sep="\n")
