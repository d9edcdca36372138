"""The detect, classify and rewrite commands."""

import logging
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import biasfix
from biasfix.cli import options
from biasfix.cli.declare import Arguments, command, with_progress
from biasfix.cli.options import JOBS, MODERATION, OUTPUT, REWRITING
from biasfix.cli.streams import say
from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.core.progress import log
from biasfix.formats.write.stream import ClosedOutputError

_MANY_ROWS = 1000  # a filter in a pipe that reads fewer rows prints no count


def _job_options(
    files: options.Files = None,
    text: options.Texts = None,
    output: Annotated[
        str, Option("--output", "-o", help="A file, or FOLDER/ for one output per input.", metavar="PATH", **OUTPUT)
    ] = "-",
    output_format: options.OutputFormat = None,
    prefix: options.Prefix = "",
    origin: Annotated[bool, Option("--origin", help="Add each row's file name and row number.", **OUTPUT)] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Hide the progress, notes and final count.", **OUTPUT)] = False,
    only_flagged: Annotated[
        bool, Option("--only-flagged", help="Write only the rows that are flagged, or were not judged.", **MODERATION)
    ] = False,
    check: Annotated[
        bool, Option("--check", help="Exit with 1 if a text is still biased, or was not judged.", **MODERATION)
    ] = False,
    threshold: options.Threshold = None,
    policy: Annotated[Path | None, Option(help="A policy file, made by calibrate or by hand.", **MODERATION)] = None,
    resume: Annotated[bool, Option("--resume", help="Continue a stopped job that had the same -o.", **JOBS)] = False,
    shard: Annotated[str | None, Option(help="Do only part I of N, counted from 1.", metavar="I/N", **JOBS)] = None,
    ray: Annotated[
        str | None, Option(help="Run on this Ray cluster: HOST:PORT, auto or local.", metavar="ADDRESS", **JOBS)
    ] = None,
    ray_workers: Annotated[
        int | None, Option(min=1, help="The number of Ray workers. Default: one for each CPU, or each GPU.", **JOBS)
    ] = None,
    seed: options.Seed = 0,
) -> None: ...


_SHARED = _job_options, options.input_options, options.document_options, options.engine_options, options.chat_options


@command(*_SHARED)
def detect(arguments: Arguments) -> None:
    """Say which rows carry gender bias, and where. In a pipe it writes JSON Lines.

    Example: biasfix detect comments.xlsx --field body --only-flagged -o flagged.xlsx
    """
    _run(biasfix.detect_files, **arguments)


@command(*_SHARED)
def classify(arguments: Arguments) -> None:
    """Like detect, but give every row the kinds of bias that fit it best, flagged or not.

    Example: biasfix classify --text "Girls are bad at physics."
    """
    _run(biasfix.classify_files, **arguments)


@command(*_SHARED, options.self_debias_options)
def rewrite(
    arguments: Arguments,
    temperatures: options.Temperatures = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="The critic's confidence from which a rewrite is used.", **REWRITING)
    ] = MIN_CONFIDENCE,
    candidates: Annotated[
        bool, Option("--candidates", help="Add every rewrite that was tried, with its checks.", **REWRITING)
    ] = False,
    self_debias: Annotated[bool, Option("--self-debias", help="Decode with Self-Debias.", **REWRITING)] = False,
) -> None:
    """Rewrite the flagged sentences and leave all else as it was. In a pipe it writes the format it read.

    Example: cat posts.txt | biasfix rewrite > fixed.txt
    """
    arguments |= {"temperatures": options.temperatures(temperatures), "self_debias": options.pop_self_debias(arguments)}
    _run(biasfix.rewrite_files, **arguments)


def _run(function: Callable[..., Any], quiet: bool, check: bool, **arguments: Any) -> None:
    from biasfix.moderation.jobs.counts import MAX_ERRORS_SHOWN

    if quiet:
        log.setLevel(logging.ERROR)
    to_stdout = arguments["output"] == "-"
    to_terminal = to_stdout and sys.stdout.isatty()
    arguments["pretty"] = to_terminal and not arguments["output_format"]
    old_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop acts like Ctrl-C
    try:
        # Rows that go to the terminal show the progress themselves, and a bar would break them up.
        counts = with_progress(function, arguments, hidden=quiet or to_terminal)
    except ClosedOutputError:
        raise Exit(141 if check else 0) from None  # --check must not pass rows that it never saw
    finally:
        signal.signal(signal.SIGTERM, old_handler)
    is_short_filter = not arguments["files"] and to_stdout and counts.rows < _MANY_ROWS
    hides_rows = check or arguments["only_flagged"] or counts.errors > MAX_ERRORS_SHOWN
    if counts.has_unfixed_rows or (check and counts.unread) or (not quiet and (hides_rows or not is_short_filter)):
        say(str(counts))
    if counts.errors:
        raise Exit(3)
    if check and counts.unresolved:
        raise Exit(1)
