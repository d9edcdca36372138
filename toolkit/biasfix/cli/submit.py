"""The submit command."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from biasfix.cli import options
from biasfix.cli.messages import say, step_progress
from biasfix.core.defaults import BATCH_SIZE


def submit(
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
    from biasfix.formats.write.destination import check_output
    from biasfix.moderation.nlpcc import archive
    from biasfix.moderation.nlpcc.answers import Entrant
    from biasfix.moderation.pipeline import open_engine, temperature_schedule

    archive.check_team(team)
    unknown = archive.read_texts(detection, "text", "--detection", encoding)
    biased = archive.read_texts(mitigation, "ori_sentence", "--mitigation", encoding)
    check_output(output, [detection, mitigation])
    chosen, runner = open_engine(pack, engine, url, precision, batch_size)
    ladder = temperature_schedule(options.temperatures(temperatures), chosen)
    with step_progress() if sys.stderr.isatty() else nullcontext(lambda *_: None) as progress:
        entrant = Entrant(chosen, runner, progress)
        verdicts = entrant.detect(unknown)
        labels, rewrites = entrant.fix(biased, ladder, seed)
    archive.write(output, team, [(unknown, verdicts), (biased, labels), (biased, rewrites)])
    for what, rows in (+entrant.shortfalls).items():
        say(f"{rows} {what}")
    print(f"Wrote {output}: {len(unknown)} verdicts, and labels and rewrites for {len(biased)} rows.")
