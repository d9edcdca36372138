"""The detect, classify and rewrite commands, which share one list of options."""

import inspect
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option

from biasfix.cli import options
from biasfix.cli.input_options import with_input_options
from biasfix.cli.messages import discard_output, say, step_progress
from biasfix.cli.options import JOBS, MODERATION, OUTPUT, REWRITING
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.progress import log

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
_MANY_ROWS = 1000  # a filter in a pipe that reads fewer rows prints no count


def judging(method: Literal["detect", "classify", "rewrite"]) -> Callable[..., None]:
    @with_input_options
    def command(
        files: options.Files = None,
        text: options.Texts = None,
        output: Annotated[
            str,
            Option(
                "--output",
                "-o",
                help="A file, a FOLDER/ for one output per input, or - for standard output.",
                metavar="PATH",
                **OUTPUT,
            ),
        ] = "-",
        output_format: options.OutputFormat = None,
        prefix: options.Prefix = "",
        origin: Annotated[bool, Option("--origin", help="Add each row's file name and row number.", **OUTPUT)] = False,
        quiet: Annotated[
            bool, Option("--quiet", "-q", help="Hide the progress, notes and final count.", **OUTPUT)
        ] = False,
        only_flagged: Annotated[
            bool, Option("--only-flagged", help="Write only the rows that are flagged.", **MODERATION)
        ] = False,
        check: Annotated[
            bool, Option("--check", help="Exit with 1 if a row is still biased, or was not judged.", **MODERATION)
        ] = False,
        threshold: options.Threshold = None,
        policy: Annotated[
            Path | None, Option(help="A policy file, made by calibrate or by hand.", **MODERATION)
        ] = None,
        temperatures: options.Temperatures = None,
        candidates: Annotated[
            bool, Option("--candidates", help="Add every rewrite that was tried, with its checks.", **REWRITING)
        ] = False,
        self_debias: Annotated[bool, Option("--self-debias", help="Decode with Self-Debias.", **REWRITING)] = False,
        bias: options.Biases = None,
        bias_prefix: options.Prefixes = None,
        strength: options.Strength = None,
        floor: options.Floor = None,
        resume: Annotated[
            bool, Option("--resume", help="Continue a stopped job that had the same -o.", **JOBS)
        ] = False,
        shard: Annotated[str | None, Option(help="Do only part I of N, counted from 1.", metavar="I/N", **JOBS)] = None,
        ray: Annotated[
            str | None, Option(help="Run on this Ray cluster: HOST:PORT, auto or local.", metavar="ADDRESS", **JOBS)
        ] = None,
        ray_workers: Annotated[
            int | None, Option(min=1, help="The number of Ray workers. Default: one for each CPU, or each GPU.", **JOBS)
        ] = None,
        pack: options.Pack = None,
        engine: options.Engine = "local",
        url: options.Url = None,
        precision: options.Precision = None,
        batch_size: options.BatchSize = BATCH_SIZE,
        seed: options.Seed = 0,
        **input_options: Any,
    ) -> None:
        from biasfix.moderation.jobs.api import classify_files, detect_files, rewrite_files
        from biasfix.moderation.jobs.counts import MAX_ERRORS_SHOWN

        if quiet:
            log.setLevel(logging.ERROR)
        run: Callable[..., Any] = detect_files if method == "detect" else classify_files
        if method == "rewrite":
            run = partial(
                rewrite_files,
                temperatures=options.temperatures(temperatures),
                candidates=candidates,
                self_debias=options.self_debias(self_debias, bias, bias_prefix, strength, floor),
            )
        # Rows that go to the terminal show the progress themselves, and a bar would break them up.
        to_terminal = output == "-" and sys.stdout.isatty()
        with _stopping_cleanly(check), step_progress(brief=True, hidden=quiet or to_terminal) as progress:
            counts = run(
                files,
                output,
                text=text,
                **input_options,
                output_format=output_format,
                pretty=to_terminal and not output_format,
                prefix=prefix,
                origin=origin,
                only_flagged=only_flagged,
                threshold=threshold,
                policy=policy,
                resume=resume,
                shard=shard,
                ray=ray,
                ray_workers=ray_workers,
                pack=pack,
                engine=engine,
                url=url,
                precision=precision,
                batch_size=batch_size,
                seed=seed,
                progress=progress,
            )
        is_short_filter = not files and output == "-" and counts.rows < _MANY_ROWS
        hides_rows = check or only_flagged or counts.errors > MAX_ERRORS_SHOWN
        if counts.has_unfixed_rows or (not quiet and (hides_rows or not is_short_filter)):
            say(str(counts))
        if counts.errors:
            raise Exit(3)
        if check and counts.unresolved:
            raise Exit(1)

    if method != "rewrite":
        parameters = inspect.signature(command).parameters
        shown = [parameter for name, parameter in parameters.items() if name not in _REWRITE_ONLY]
        command.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return command


@contextmanager
def _stopping_cleanly(check: bool) -> Iterator[None]:
    """Treat SIGTERM, with which a scheduler ends a job, like Ctrl-C. End without a message if the pipe closes."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except BrokenPipeError:
        discard_output()
        raise Exit(141 if check else 0) from None  # --check must not pass rows that it never saw
    finally:
        signal.signal(signal.SIGTERM, previous)
