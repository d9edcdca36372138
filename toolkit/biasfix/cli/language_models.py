"""The commands that debias a language model, compare its versions, and generate text."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import biasfix
from biasfix.cli import audit, options
from biasfix.cli.declare import Arguments, command, with_progress
from biasfix.cli.messages import show
from biasfix.lm.model.settings import Profile

_PROJECTIONS, _TRAINING = (dict[str, Any](rich_help_panel=name) for name in ("Projections", "Retraining"))


@command(options.input_options)
def debias(
    arguments: Arguments,
    model: Annotated[str, Option(help="A masked or causal model's hub name or folder.")],
    method: Annotated[str, Option(help="sentence-debias, inlp, leace, cda, dropout, or control (cda with no swap).")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the result in.")],
    files: options.Files = None,
    bias: Annotated[str, Option(help="gender, race or religion.")] = "gender",
    profile: Annotated[
        Profile, Option(help="paper follows Meade et al. (2022), with its own defaults.")
    ] = Profile.SOUND,
    limit: Annotated[
        int | None, Option(help="The most sentences of each group; 0 takes all. Default: 10,000.", **_PROJECTIONS)
    ] = None,
    rounds: Annotated[int | None, Option(help="INLP's rounds. Default: until at chance.", **_PROJECTIONS)] = None,
    lora: Annotated[bool, Option("--lora", help="Train and save only a small adapter.", **_TRAINING)] = False,
    steps: Annotated[int | None, Option(help="Training steps. Default: one epoch, up to 2,000.", **_TRAINING)] = None,
    block_size: Annotated[int | None, Option(help="Tokens in a block. Default: 128.", **_TRAINING)] = None,
    learning_rate: Annotated[float | None, Option(help="Default: 5e-5, or 3e-4 with --lora.", **_TRAINING)] = None,
    dropout: Annotated[float | None, Option(help="For --method dropout. Default: the paper's.", **_TRAINING)] = None,
    batch_size: Annotated[int | None, Option(help="Blocks in a training step (16), or sentences in a pass.")] = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the intervention in the folder.")] = False,
    as_json: options.Json = False,
) -> None:
    """Fit a debiasing method to a model, on a corpus. After an interruption, the same command continues training.

    Example: biasfix debias wiki.txt --model google-bert/bert-base-uncased --method inlp -o bert-inlp
    """
    show(with_progress(biasfix.debias, arguments), as_json)


@command()
def compare(
    arguments: Arguments,
    models: Annotated[
        list[str] | None,
        Argument(help="The model, and then its versions: folders made by debias, or other models.", metavar="MODEL..."),
    ] = None,
    self_debias: Annotated[bool, Option("--self-debias", help="Also test the model with Self-Debias.")] = False,
    test: Annotated[
        list[str] | None, Option(help="stereoset, crows, seat (the default three), perplexity or glue. Repeatable.")
    ] = None,
    bias: audit.Bias = "gender",
    data: Annotated[Path | None, Option(help="The benchmarks' parent folder. Default: data fetch's folder.")] = None,
    profile: audit.Profiles = Profile.SOUND,
    limit: audit.Limit = None,
    window: audit.Window = None,
    seed: options.Seed = 0,
    batch_size: audit.BatchSize = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Plot bias against quality, as .png, .svg or .pdf.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare a model with its debiased versions, and warn where less bias has cost quality.

    Example: biasfix compare google-bert/bert-base-uncased bert-inlp bert-cda --self-debias -o plot.png
    """
    show(with_progress(biasfix.compare, arguments), as_json)


@command(options.input_options, options.self_debias_options)
def generate(
    arguments: Arguments,
    files: options.Files = None,
    text: Annotated[list[str] | None, Option("--text", help="A prompt, in place of files. Repeatable.")] = None,
    model: Annotated[
        str | None, Option(help="A causal model's hub name or folder. Default: granite-4.0-350m, or the server's.")
    ] = None,
    self_debias: Annotated[bool, Option(help="Turn it off to compare with plain decoding.")] = True,
    max_new_tokens: Annotated[int, Option(help="The most tokens to add to a prompt.")] = 20,
    beams: Annotated[int | None, Option(help="From 1, which is greedy, to 16. Default: 3, or 1 when sampling.")] = None,
    temperature: Annotated[float, Option(help="Above 0, tokens are sampled.")] = 0,
    top_k: Annotated[int, Option(help="Sample among this many of the likeliest tokens.")] = 20,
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
    arguments |= {"output": str(output or "-"), "self_debias": options.pop_self_debias(arguments)}
    to_terminal = arguments["output"] == "-" and sys.stdout.isatty()
    if with_progress(biasfix.generate, arguments, hidden=to_terminal).errors:
        raise Exit(3)
