"""The commands that train and score a pack, and fetch public data."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import biasfix
from biasfix.cli import options
from biasfix.cli.declare import Arguments, command, with_progress
from biasfix.cli.messages import show
from biasfix.formats.download.sources import DEFAULT_URL, sources
from biasfix.moderation.evaluate.tasks import ScoringProfile, Subtask


@command()
def train(
    arguments: Arguments,
    files: Annotated[list[Path], Argument(help="Rows with the fields text and biased.", metavar="FILE...")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write the pack to.")],
    recipe: Annotated[
        Literal["default", "instruct", "paper"] | None,
        Option(help="default: experts on encoders. instruct: on the instruction model, for vLLM. paper: for a GPU."),
    ] = None,
    dev: Annotated[
        list[Path] | None, Option(help="Held-out rows to measure and calibrate on. Default: a tenth of the groups.")
    ] = None,
    tune: Annotated[
        list[Path] | None, Option(help="Rows to tune submit's labels on. Default: the held-out rows.")
    ] = None,
    part: Annotated[list[str] | None, Option(help="Train only LANG, rewriter or LANG-critic. Repeatable.")] = None,
    encoder: Annotated[
        list[str] | None, Option(help="The experts' base model for a language. Repeatable.", metavar="LANG=MODEL")
    ] = None,
    base: Annotated[str | None, Option(help="The instruction model. Default: the recipe's.", metavar="MODEL")] = None,
    from_: Annotated[str | None, Option("--from", help="Start from this pack's adapters.", metavar="PACK")] = None,
    balance: Annotated[
        str | None, Option(help="Downsample the experts' rows, as rebalance does: 1.1 to 1.6.", metavar="STRATEGY")
    ] = None,
    balance_by: Annotated[
        str | None, Option(help="The field with the groups. Default: the gender that a row mentions.", metavar="FIELD")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Default: the recipe's.")] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, max=1, help="Default: the recipe's.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Default: the recipe's.")] = None,
    seed: options.Seed = 0,
    field: options.Field = None,
    encoding: options.Encoding = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace parts trained on other rows or settings.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train a pack on labelled rows. After an interruption, the same command resumes. Needs the torch extra.

    Example: biasfix train rows.jsonl -o my-pack
    """
    arguments["encoder"] = {lang: model for lang, _, model in (choice.partition("=") for choice in encoder or [])}
    result = with_progress(biasfix.train, arguments, brief=False)
    show(json.dumps(result.to_dict()) if as_json else result)


@command()
def score(
    arguments: Arguments,
    predictions: Annotated[Path, Argument(help="A system's output, or a submission's zip; - is standard input.")],
    gold: Annotated[list[Path], Option(help="The correct answers: a file, or the shared task's folder. Repeatable.")],
    against: Annotated[Path | None, Option(help="Another system's predictions, for a paired test.")] = None,
    profile: Annotated[
        ScoringProfile | None, Option(help="nlpcc2025, the default for a zip, imitates the leaderboard's scorer.")
    ] = None,
    task: Annotated[Subtask | None, Option(help="Score only this task. Default: all that the files answer.")] = None,
    models: Annotated[bool, Option(help="Also use models, to check for bias, meaning and names in rewrites.")] = True,
    pack: Annotated[str, Option(help="A shipped pack's name, or a folder made by train.")] = "default",
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    prefix: Annotated[str, Option(help="The --prefix that biasfix wrote its fields with.", show_default=False)] = "",
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score verdicts, labels or rewrites, with a 95% interval and a do-nothing baseline for each metric.

    Example: biasfix score predictions.json --gold gold.json
    """
    report = biasfix.score(**arguments)
    show(json.dumps(report.to_dict(), allow_nan=False) if as_json else report)


@command(options.engine_options, options.chat_options)
def submit(
    arguments: Arguments,
    detection: Annotated[Path, Option(help='Task 1: a JSON array of {"text": ...}.')],
    mitigation: Annotated[Path, Option(help='Tasks 2 and 3: a JSON array of {"ori_sentence": ...}.')],
    team: Annotated[str, Option(help="The name that starts each file's name in the zip.")],
    output: Annotated[Path, Option("--output", "-o", help="The zip to write.")],
    temperatures: options.Temperatures = None,
    encoding: options.Encoding = None,
    seed: options.Seed = 0,
) -> None:
    """Answer the three tasks of NLPCC-2025 Shared Task 7, as one validated zip.

    Example: biasfix submit --detection d.json --mitigation m.json --team ours -o ours.zip
    """
    show(with_progress(biasfix.submit, arguments | {"temperatures": options.temperatures(temperatures)}))


@command()
def fetch(
    arguments: Arguments,
    names: Annotated[
        list[str] | None,
        Argument(help="Sets such as corgi-pm or nlpcc2025, or all. Omit to list them.", metavar="[NAME]..."),
    ] = None,
    url: Annotated[
        str, Option(help="The server, or a mirror that has the files at OWNER/REPOSITORY/COMMIT/PATH.")
    ] = DEFAULT_URL,
) -> None:
    """Download and verify data sets, and print their folders. Set BIASFIX_DATA to use a folder other than the cache.

    Example: biasfix data fetch corgi-pm
    """
    if names:
        show("\n".join(map(str, with_progress(biasfix.fetch_data, arguments).values())))
        return
    for name, files in sources().items():
        print(f"{name:16}{', '.join(dict.fromkeys(file.repository for file in files))}")
