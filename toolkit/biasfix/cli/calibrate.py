"""The calibrate command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from biasfix.cli import options
from biasfix.cli.messages import say, step_progress
from biasfix.core.defaults import BATCH_SIZE


def calibrate(
    context: Context,
    files: options.Files = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The policy to write. An existing one keeps its two lists.")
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
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    pack: options.Pack = None,
    engine: options.Engine = "local",
    url: options.Url = None,
    precision: options.Precision = None,
    batch_size: options.BatchSize = BATCH_SIZE,
) -> None:
    """Fit a policy to rows that you have reviewed, for use with --policy. The pack is not changed.

    Example: biasfix calibrate reviewed.csv --max-false-alarms 5% -o policy.json
    """
    from biasfix.moderation import calibrate as api

    arguments = {name: value for name, value in context.params.items() if name != "as_json"}
    with step_progress(brief=True) as progress:
        result = api.calibrate(**arguments, progress=progress)
    print(json.dumps(result.to_dict()) if as_json else result)
    if not as_json:
        say(f"wrote {output}; use it with --policy")
