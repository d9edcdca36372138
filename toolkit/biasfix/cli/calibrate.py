"""The calibrate command."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from biasfix.cli import options
from biasfix.cli.messages import say, step_progress
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.errors import BiasfixError
from biasfix.core.version import __version__


def calibrate(
    files: options.Files = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The policy to write. One that is there keeps its lists.")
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
    """Fit a policy, for --policy, to rows that you have reviewed. The pack is not changed.

    Example: biasfix calibrate reviewed.csv --max-false-alarms 5% -o policy.json
    """
    from biasfix.formats.read.inputs import Inputs
    from biasfix.formats.write.destination import check_output
    from biasfix.moderation.calibrate import Rate, Reviewed, cleared, revoked, threshold_for, verdicts
    from biasfix.moderation.packs.manifest import VERDICT
    from biasfix.moderation.pipeline import Pipeline, open_engine
    from biasfix.moderation.policy import Policy

    budget, given = _share(max_false_alarms), Inputs(files, None, field, encoding, input_format, sheet, separator)
    check_output(output, given.paths)
    try:
        before = Policy.open(output) if output.exists() and output.stat().st_size else Policy()
    except BiasfixError as error:
        raise BiasfixError(f"-o {error}, or write to another name") from error
    rows = verdicts(given.rows(), label)
    chosen, runner = open_engine(pack, engine, url, precision, batch_size)
    reviewed, records = [], Pipeline(chosen, runner, 0.0).detect(row.text for row, _ in rows)
    with step_progress(brief=True) as progress:
        for done, ((_, biased), record) in enumerate(zip(rows, records, strict=True), 1):
            reviewed += [Reviewed.of(biased, record)] if record.bias.spans else []
            progress("rows", done, len(rows))
    if left := len(rows) - len(reviewed):
        say(f"left out {left} of {len(rows)} reviewed rows, which are empty or in a language that the pack lacks")
    usual = min(part.thresholds[VERDICT] for part in chosen.manifest.experts.values())
    threshold = threshold_for(reviewed, budget, usual)
    alarms, caught = (Rate.among(reviewed, biased, threshold) for biased in (False, True))
    fitted = {"max_false_alarms": budget, "false_alarms": asdict(alarms), "caught": asdict(caught)}
    for text in (dropped := revoked(reviewed, before.allowed)):
        say(f"no longer allowed, since it is now reviewed as biased: {text}")
    kept = [text for text in before.allowed if text not in dropped]
    policy = Policy(
        threshold=threshold,
        allowed=list(dict.fromkeys([*kept, *(allow or []), *cleared(reviewed, threshold)])),
        keep=list(dict.fromkeys([*before.keep, *(keep or [])])),
        experts=chosen.experts_hash,
        fitted=fitted,
    )
    policy.save(output)
    if as_json:
        signature = f"calibrate|budget:{budget:g}|experts:{chosen.experts_hash}|version:{__version__}"
        print(json.dumps({"score": threshold, "signature": signature, "threshold": threshold} | fitted))
        return
    print(
        f"Threshold           {threshold:g} (the pack's is {usual:g})\n"
        f"False alarms        {alarms}\n"
        f"Biased rows caught  {caught}\n"
        f"Allowed sentences   {len(policy.allowed)}\n"
        f"Terms to keep       {len(policy.keep)}\n"
        "The rates are on these rows, before any sentence is allowed, with 95% intervals."
    )
    say(f"wrote {output}; use it with --policy")


def _share(given: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)) < 1:
            return share
    raise BiasfixError(f"--max-false-alarms {given}: give a share under 1, as 0.05 or 5%")
