"""The submit command."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from biasfix.cli import options
from biasfix.cli.messages import step_progress
from biasfix.core.defaults import BATCH_SIZE


def submit(
    context: Context,
    detection: Annotated[Path, Option(help='Task 1: a JSON array of {"text": ...}.')],
    mitigation: Annotated[Path, Option(help='Tasks 2 and 3: a JSON array of {"ori_sentence": ...}.')],
    team: Annotated[str, Option(help="The name that starts each file's name in the zip.")],
    output: Annotated[Path, Option("--output", "-o", help="The zip to write.")],
    temperatures: options.Temperatures = None,
    encoding: options.Encoding = None,
    pack: options.Pack = None,
    engine: options.Engine = "local",
    url: options.Url = None,
    precision: options.Precision = None,
    batch_size: options.BatchSize = BATCH_SIZE,
    seed: options.Seed = 0,
) -> None:
    """Answer the three tasks of NLPCC-2025 Shared Task 7, as one validated zip.

    Example: biasfix submit --detection d.json --mitigation m.json --team ours -o ours.zip
    """
    from biasfix.moderation.nlpcc import api

    context.params["temperatures"] = options.temperatures(temperatures)
    with step_progress(brief=True) as progress:
        submission = api.submit(**context.params, progress=progress)
    print(submission)
