"""The data commands."""

from typing import Annotated

import typer

from biasfix.cli.messages import say
from biasfix.core.errors import BiasfixError

app = typer.Typer(no_args_is_help=True, help="Public data sets, to retrain and re-score with.")


@app.command()
def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Sets such as corgi-pm or nlpcc2025, or all. None lists them.", metavar="[NAME]..."),
    ] = None,
    url: Annotated[
        str, typer.Option(help="The server, or a mirror that has the files at OWNER/REPOSITORY/COMMIT/PATH.")
    ] = "https://raw.githubusercontent.com",
) -> None:
    """Fetch and verify public data, and print its folder. BIASFIX_DATA names a folder to use instead of the cache.

    Example: biasfix data fetch corgi-pm
    """
    from biasfix.formats.download import download
    from biasfix.formats.download.sources import sources

    sets = sources()
    if not names:
        for name, files in sets.items():
            print(f"{name:14}{', '.join(dict.fromkeys(source.repository for source in files))}")
        return
    if unknown := [name for name in names if name not in (*sets, "all")]:
        raise BiasfixError(f"{unknown[0]}: no such data set; choose from {', '.join(sets)}, or all")
    if not url.startswith(("https://", "http://")):
        raise BiasfixError(f"--url {url}: give an address that starts with https:// or http://")
    for name in sets if "all" in names else names:
        print(download.fetch(name, sets[name], url, say), flush=True)
