"""The detect, classify and rewrite commands."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from typer import Option

from biasfix.cli import options
from biasfix.pipeline import BATCH_SIZE, Pipeline, opened

DETECT = """Say which rows carry gender bias, and where. In a pipe it writes JSON Lines.

Example: biasfix detect comments.csv --field body -o judged.csv
"""
CLASSIFY = """Like detect, but give every row the kinds of bias that fit it best, flagged or not.

Example: biasfix classify --text "Girls are bad at physics."
"""


def judging(method: Literal["detect", "classify"]) -> Callable[..., None]:
    def command(
        files: options.Files = None,
        text: options.Texts = None,
        field: options.Field = None,
        encoding: options.Encoding = None,
        input_format: options.InputFormat = None,
        output_format: options.OutputFormat = None,
        output: options.Output = None,
        prefix: options.Prefix = "",
        threshold: options.Threshold = None,
        pack: options.Pack = None,
        engine: options.Engine = "local",
        url: options.Url = None,
        precision: options.Precision = None,
        batch_size: options.BatchSize = BATCH_SIZE,
        seed: Annotated[int, Option(help="Accepted as in rewrite; judging draws nothing at random.")] = 0,
    ) -> None:
        from biasfix.cli.run import Run

        run = Run(files, text, field, encoding, input_format, output_format, output, prefix)
        chosen, runner = opened(pack, engine, url, precision, batch_size)
        run(getattr(Pipeline(chosen, runner, threshold), method), chosen, runner.window)

    return command


def rewrite(
    files: options.Files = None,
    text: options.Texts = None,
    temperatures: options.Temperatures = None,
    candidates: Annotated[bool, Option("--candidates", help="Show every candidate drawn, with its checks.")] = False,
    self_debias: Annotated[bool, Option("--self-debias", help="Decode with Self-Debias.")] = False,
    bias: options.Biases = None,
    bias_prefix: options.Prefixes = None,
    strength: options.Strength = None,
    floor: options.Floor = None,
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
    prefix: options.Prefix = "",
    threshold: options.Threshold = None,
    pack: options.Pack = None,
    engine: options.Engine = "local",
    url: options.Url = None,
    precision: options.Precision = None,
    batch_size: options.BatchSize = BATCH_SIZE,
    seed: options.Seed = 0,
) -> None:
    """Rewrite the flagged sentences and leave all else as it was. In a pipe it writes the format that it read.

    Example: cat posts.txt | biasfix rewrite > fixed.txt
    """
    from biasfix.cli.run import Run

    ladder, debias = (
        options.temperatures(temperatures),
        options.self_debias(self_debias, bias, bias_prefix, strength, floor),
    )
    run = Run(files, text, field, encoding, input_format, output_format, output, prefix, True, candidates)
    chosen, runner = opened(pack, engine, url, precision, batch_size)
    pipeline = Pipeline(chosen, runner, threshold)
    step = partial(pipeline.rewrite, temperatures=ladder, seed=seed, candidates=candidates, self_debias=debias)
    step([])  # refuses bad temperatures, or a pack with no rewriter, before any input is read
    run(step, chosen, batch_size)  # few rows at a time, since rewriting is slow
