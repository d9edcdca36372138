"""The train command."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from biasfix.cli import options
from biasfix.cli.messages import step_progress


def train(
    context: Context,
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
        list[Path] | None, Option(help="Rows to tune submit's label thresholds on. Default: the held-out rows.")
    ] = None,
    part: Annotated[list[str] | None, Option(help="Train only this: a language code, or rewriter. Repeatable.")] = None,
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
    from biasfix.moderation.train import api

    arguments = {name: value for name, value in context.params.items() if name != "as_json"}
    arguments["encoder"] = {lang: model for lang, _, model in (choice.partition("=") for choice in encoder or [])}
    with step_progress() as progress:
        result = api.train(**arguments, progress=progress)
    print(json.dumps(result.to_dict()) if as_json else result)
