"""The debias command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from biasfix.cli import model_options, options
from biasfix.cli.input_options import with_input_options
from biasfix.cli.messages import show, step_progress
from biasfix.lm.model.settings import Profile

_PROJECTIONS, _TRAINING = (dict[str, Any](rich_help_panel=name) for name in ("Projections", "Retraining"))


@with_input_options
def debias(
    context: Context,
    model: Annotated[str, Option(help="A masked or causal model's hub name or folder.")],
    method: Annotated[str, Option(help="sentence-debias, inlp, leace, cda, dropout, or control (cda with no swap).")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the result in.")],
    files: options.Files = None,
    bias: Annotated[str, Option(help="gender, race or religion.")] = "gender",
    profile: model_options.Profiles = Profile.SOUND,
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
    **input_options: Any,
) -> None:
    """Fit a debiasing method to a model, on a corpus. After an interruption, the same command continues training.

    Example: biasfix debias wiki.txt --model google-bert/bert-base-uncased --method inlp -o bert-inlp
    """
    from biasfix.lm.debias import api

    arguments = {name: value for name, value in context.params.items() if name not in ("files", "as_json")}
    with step_progress(brief=True) as progress:
        result = api.debias(files, **arguments, progress=progress)
    show(result, as_json)
