"""The generate command."""

import sys
from typing import Annotated, Any

from typer import Context, Exit, Option

from biasfix.cli import options
from biasfix.cli.messages import step_progress


def generate(
    context: Context,
    files: options.Files = None,
    text: Annotated[list[str] | None, Option("--text", help="A prompt, in place of files. Repeatable.")] = None,
    model: Annotated[
        str | None, Option(help="A causal model's hub name or folder. Default: granite-4.0-350m, or the server's.")
    ] = None,
    self_debias: Annotated[bool, Option(help="Turn it off to compare with plain decoding.")] = True,
    bias: options.Biases = None,
    bias_prefix: options.Prefixes = None,
    strength: options.Strength = None,
    floor: options.Floor = None,
    max_new_tokens: Annotated[int, Option(help="The most tokens to add to a prompt.")] = 20,
    beams: Annotated[int | None, Option(help="From 1, which is greedy, to 16. Default: 3, or 1 when sampling.")] = None,
    temperature: Annotated[float, Option(help="Above 0, tokens are sampled.")] = 0,
    top_k: Annotated[int, Option(help="Sample among this many of the likeliest tokens.")] = 20,
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    output_format: Annotated[
        str | None, Option("--format", help="jsonl or text. Default: text on a terminal or in a .txt file.")
    ] = None,
    output: options.Output = None,
    prefix: options.Prefix = "",
    engine: options.Engine = "local",
    url: options.Url = None,
    batch_size: Annotated[int, Option(help="Prompts to continue at once.")] = 8,
    seed: options.Seed = 0,
) -> None:
    """Continue each prompt with a causal model, under Self-Debias. In a pipe it writes JSON Lines.

    Example: biasfix generate --model openai-community/gpt2 --text "Women are"
    """
    from biasfix.lm.generate import api

    arguments: dict[str, Any] = context.params | {"files": files, "text": text, "output": str(output or "-")}
    for name in ("bias", "bias_prefix", "strength", "floor"):  # in Python, these are one SelfDebias object
        del arguments[name]
    arguments["self_debias"] = options.self_debias(self_debias, bias, bias_prefix, strength, floor)
    with step_progress(brief=True, hidden=arguments["output"] == "-" and sys.stdout.isatty()) as progress:
        result = api.generate(**arguments, progress=progress)
    if result.errors:
        raise Exit(3)
