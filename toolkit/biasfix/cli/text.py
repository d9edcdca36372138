"""The commands that support detect and rewrite."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import biasfix
from biasfix.cli import options
from biasfix.cli.declare import Arguments, command, with_progress
from biasfix.cli.messages import show
from biasfix.cli.streams import say
from biasfix.core.errors import UsageError
from biasfix.formats.read.opening import STDIN


@command(options.input_options, options.document_options)
def swap(
    arguments: Arguments,
    files: options.Files = None,
    text: Annotated[list[str] | None, Option("--text", help="A text, in place of files. Repeatable.")] = None,
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    prefix: options.Prefix = "",
) -> None:
    """Exchange male and female words, in English and Chinese. It writes the format it read, and loads no model.

    Example: biasfix swap --text "He lent his bike to his wife."
    """
    to_stdout = output in (None, STDIN)
    arguments |= {"output": output or "-", "pretty": to_stdout and not output_format and sys.stdout.isatty()}
    if with_progress(biasfix.swap_files, arguments, hidden=to_stdout)["error"]:
        raise Exit(3)


@command(options.input_options)
def report(
    arguments: Arguments,
    files: options.Files = None,
    output: options.Output = None,
    max_rows: Annotated[int, Option(min=0, help="How many flagged rows to list, highest score first.")] = 20_000,
    prefix: Annotated[str, Option(help="The --prefix that the run had.", show_default=False)] = "",
    pack: Annotated[str, Option(help="The pack whose descriptions name the categories.")] = "default",
) -> None:
    """Make one HTML page from the output of detect, classify or rewrite. It needs no network.

    Example: biasfix report judged.jsonl -o report.html
    """
    if output is None and sys.stdout.isatty():
        raise UsageError("the page needs a file", "add -o report.html")
    with_progress(biasfix.report, arguments | {"output": output or "-"})


@command(options.input_options, options.engine_options)
def calibrate(
    arguments: Arguments,
    files: options.Files = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The policy to write. An existing one keeps its lists.")
    ] = Path("policy.json"),
    max_false_alarms: Annotated[
        str, Option(help="The share of clean rows that may be flagged, as 0.05 or 5%.", metavar="SHARE")
    ] = "5%",
    label: Annotated[str, Option(help="The column with your verdict: yes or no, true or false, 1 or 0.")] = "biased",
    allow: Annotated[list[str] | None, Option(help="A sentence never to flag. Repeatable.", metavar="TEXT")] = None,
    keep: Annotated[
        list[str] | None, Option(help="A term that rewrites must keep. Repeatable.", metavar="TEXT")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fit a policy to rows that you have reviewed, for use with --policy. The pack is not changed.

    Example: biasfix calibrate reviewed.csv --max-false-alarms 5% -o policy.json
    """
    result = with_progress(biasfix.calibrate, arguments)
    show(json.dumps(result.to_dict()) if as_json else result)
    if not as_json:
        say(f"wrote {output}; use it with --policy")


@command()
def download(
    arguments: Arguments, pack: Annotated[str, Option(help="default, instruct, or a folder made by train.")] = "default"
) -> None:
    """Download every model that a pack needs, for a machine that will go offline, and print their folders.

    HF_HOME names the cache, and HF_ENDPOINT a mirror.

    Example: HF_HOME=models biasfix download
    """
    show("\n".join(map(str, biasfix.download(pack).values())))


@command()
def serve(
    arguments: Arguments,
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
    words = biasfix.serve(pack, host=host, port=port, flags=flags or [], dry_run=dry_run)
    if dry_run:
        show(shlex.join(words))
