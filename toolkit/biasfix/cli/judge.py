"""The detect, classify and rewrite commands, which share one list of options."""

import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from biasfix.cli import options
from biasfix.cli.options import JOBS, MODERATION, OUTPUT, REWRITING
from biasfix.core.defaults import BATCH_SIZE

HELP = {
    "detect": """Say which rows carry gender bias, and where. In a pipe it writes JSON Lines.

Example: biasfix detect comments.xlsx --field body --only-flagged -o flagged.xlsx
""",
    "classify": """Like detect, but give every row the kinds of bias that fit it best, flagged or not.

Example: biasfix classify --text "Girls are bad at physics."
""",
    "rewrite": """Rewrite the flagged sentences and leave all else as it was. In a pipe it writes the format it read.

Example: cat posts.txt | biasfix rewrite > fixed.txt
""",
}
_REWRITE_ONLY = ("temperatures", "candidates", "self_debias", "bias", "bias_prefix", "strength", "floor")


def judging(method: Literal["detect", "classify", "rewrite"]) -> Callable[..., None]:
    def command(
        files: options.Files = None,
        text: options.Texts = None,
        field: options.Field = None,
        encoding: options.Encoding = None,
        input_format: options.InputFormat = None,
        sheet: options.Sheet = None,
        separator: options.Separator = None,
        output: Annotated[
            str | None,
            Option("--output", "-o", help="A file, or a FOLDER/ for one output per input.", metavar="PATH", **OUTPUT),
        ] = None,
        output_format: options.OutputFormat = None,
        prefix: options.Prefix = "",
        origin: Annotated[bool, Option("--origin", help="Add the file and row that each came from.", **OUTPUT)] = False,
        quiet: Annotated[bool, Option("--quiet", "-q", help="No progress, notes or count.", **OUTPUT)] = False,
        only_flagged: Annotated[
            bool, Option("--only-flagged", help="Write only the rows that are flagged.", **MODERATION)
        ] = False,
        check: Annotated[
            bool, Option("--check", help="Exit with 1 if a row is left biased, or was not judged.", **MODERATION)
        ] = False,
        threshold: options.Threshold = None,
        policy: Annotated[Path | None, Option(help="A policy file, as calibrate writes it.", **MODERATION)] = None,
        temperatures: options.Temperatures = None,
        candidates: Annotated[
            bool, Option("--candidates", help="Show every candidate drawn, with its checks.", **REWRITING)
        ] = False,
        self_debias: Annotated[bool, Option("--self-debias", help="Decode with Self-Debias.", **REWRITING)] = False,
        bias: options.Biases = None,
        bias_prefix: options.Prefixes = None,
        strength: options.Strength = None,
        floor: options.Floor = None,
        resume: Annotated[
            bool, Option("--resume", help="Go on where a stopped job with this -o left off.", **JOBS)
        ] = False,
        shard: Annotated[str | None, Option(help="Do only part I of N, counted from 1.", metavar="I/N", **JOBS)] = None,
        ray: Annotated[
            str | None, Option(help="Run on this Ray cluster: HOST:PORT, auto or local.", metavar="ADDRESS", **JOBS)
        ] = None,
        ray_workers: Annotated[int | None, Option(min=1, help="Default: one for each CPU, or GPU.", **JOBS)] = None,
        pack: options.Pack = None,
        engine: options.Engine = "local",
        url: options.Url = None,
        precision: options.Precision = None,
        batch_size: options.BatchSize = BATCH_SIZE,
        seed: options.Seed = 0,
    ) -> None:
        from biasfix.cli.run import Run
        from biasfix.formats.read.inputs import Inputs
        from biasfix.moderation.jobs.shards import Shard
        from biasfix.moderation.jobs.task import Task
        from biasfix.moderation.policy import Policy

        if quiet:
            logging.getLogger("biasfix").setLevel(logging.ERROR)
        task = Task(
            method=method,
            pack=pack,
            engine=engine,
            url=url,
            precision=precision,
            batch_size=batch_size,
            threshold=threshold,
            policy=Policy.open(policy) if policy else None,
            temperatures=options.temperatures(temperatures),
            seed=seed,
            candidates=candidates,
            self_debias=options.self_debias(self_debias, bias, bias_prefix, strength, floor),
        )
        Run(
            given=Inputs(files, text, field, encoding, input_format, sheet, separator),
            task=task.settled(),
            prefix=prefix,
            origin=origin,
            output=output,
            output_format=output_format,
            only_flagged=only_flagged,
            check=check,
            resume=resume,
            shard=None if shard is None else Shard.parse(shard),
            ray=ray,
            ray_workers=ray_workers,
            quiet=quiet,
        )()

    if method != "rewrite":
        shown = [each for each in inspect.signature(command).parameters.values() if each.name not in _REWRITE_ONLY]
        command.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return command
