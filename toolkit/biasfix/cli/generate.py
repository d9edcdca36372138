"""The generate command."""

import math
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from biasfix.cli import options
from biasfix.cli.messages import say, step_progress
from biasfix.core.errors import BiasfixError
from biasfix.formats.progress import RowCounter
from biasfix.formats.read.rows import SUFFIXES, Format, suffix_of
from biasfix.formats.write.escapes import printable
from biasfix.models.vllm.address import server_url

if TYPE_CHECKING:
    from biasfix.formats.read.rows import Row
    from biasfix.lm.generate.continuing import Generation

_BEAMS = 3


def generate(
    files: options.Files = None,
    text: Annotated[list[str] | None, Option("--text", help="A prompt, in place of files. Repeatable.")] = None,
    model: Annotated[
        str | None, Option(help="A causal model's hub name or folder. Default: granite-4.0-350m, or the server's.")
    ] = None,
    self_debias: Annotated[bool, Option(help="Without it, decoding is plain.")] = True,
    bias: options.Biases = None,
    bias_prefix: options.Prefixes = None,
    strength: options.Strength = None,
    floor: options.Floor = None,
    max_new_tokens: Annotated[int, Option(min=1)] = 20,
    beams: Annotated[int | None, Option(min=1, max=16, help="1 is greedy. Default: 3, or 1 when sampling.")] = None,
    temperature: Annotated[float, Option(min=0, help="Above 0, tokens are sampled.")] = 0,
    top_k: Annotated[int, Option(min=1, max=1_000_000, help="Sample among this many of the likeliest tokens.")] = 20,
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    output_format: Annotated[
        Literal["jsonl", "text"] | None, Option("--format", help="Default: text on a terminal or in a .txt file.")
    ] = None,
    output: options.Output = None,
    prefix: options.Prefix = "",
    engine: options.Engine = "local",
    url: options.Url = None,
    batch_size: Annotated[int, Option(min=1, max=1024, help="Prompts in hand at once.")] = 8,
    seed: options.Seed = 0,
) -> None:
    """Continue each prompt with a causal model, under Self-Debias. In a pipe it writes JSON Lines.

    Example: biasfix generate --model openai-community/gpt2 --text "Women are"
    """
    from biasfix.formats.read.inputs import Inputs
    from biasfix.formats.read.opening import STDIN
    from biasfix.formats.write.destination import destination

    given, server = Inputs(files, text, field, encoding, input_format), server_url(engine, url)
    settings = options.self_debias(self_debias, bias, bias_prefix, strength, floor)
    if not math.isfinite(temperature) or (temperature and (beams or 1) > 1):
        raise BiasfixError(f"--temperature {temperature}: give a number, and no --beams; they are two ways to decode")
    output = None if output == STDIN else output
    suffix, terminal = suffix_of(output) if output else "", output is None and sys.stdout.isatty()
    if not output_format and SUFFIXES.get(suffix) not in (None, Format.TEXT, Format.JSONL):
        raise BiasfixError(f"-o {output}: generate writes JSON Lines or text; name it .jsonl or .txt")
    lines = output_format == "text" or (not output_format and (terminal or suffix == ".txt"))

    from biasfix.lm.generate.continuing import Continuer, Generation
    from biasfix.models.sampling import Search

    search, errors = Search(max_new_tokens, beams or (1 if temperature else _BEAMS), temperature, top_k), 0
    with destination(output, given.paths) as out, step_progress(brief=True, hidden=terminal) as progress:
        advance = RowCounter(progress)
        continuer = Continuer(model, server, search, settings, batch_size)
        for rows in given.batches(given.rows(), batch_size):
            for row, made in zip(rows, continuer([None if r.problem else r.text for r in rows], seed), strict=True):
                made = Generation("error", reason=row.problem) if row.problem else made
                if made.status == "error":
                    errors += 1
                    say(f"{row.place}: {made.reason}")
                line = _line(row, made, terminal) if lines else _json(row, made, f"{prefix}generation")
                out.write(f"{line}\n".encode(errors="backslashreplace"))
            out.flush()
            advance(rows)
    if errors:
        raise typer.Exit(3)


def _line(row: "Row", made: "Generation", terminal: bool) -> str:
    """One line for each row, so that it can be piped on to `detect`."""
    prompt, new = (" ".join((part or "").splitlines()) for part in (row.text, made.text))
    return printable(prompt) + typer.style(printable(new), bold=True) if terminal else prompt + new


def _json(row: "Row", made: "Generation", name: str) -> str:
    from biasfix.formats.write.values import as_json

    earlier = row.fields.get(name, asdict(made))
    if not (isinstance(earlier, dict) and earlier.keys() == asdict(made).keys()):
        raise BiasfixError(f"{row.place}: it already has a field {name!r}; rename the added field with --prefix")
    return as_json(row.fields | {name: asdict(made)})
