"""Options that the commands on language models share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from biasfix.lm.model.settings import Profile

Model = Annotated[str, Option(help="A hub name, a model's folder, or a folder made by debias.")]
Base = Annotated[str | None, Option(help="Where a debiased folder's base model is now.", metavar="MODEL")]
Bias = Annotated[str, Option(help="gender, race or religion; or another kind that the data has.")]
Data = Annotated[
    Path | None, Option(help="The benchmark's file or folder, or a folder of such. Default: where data fetch puts it.")
]
Profiles = Annotated[Profile, Option(help="paper keeps the quirks behind the figures of Meade et al. (2022).")]
Limit = Annotated[int | None, Option(min=0, help="Take a seeded sample of this many items; 0 takes all.")]
BatchSize = Annotated[int | None, Option(min=1, help="The most inputs that the model takes at once.")]
Window = Annotated[int | None, Option(min=4, help="Perplexity's context, in tokens. Default: by the model's.")]
Items = Annotated[Path | None, Option("--output", "-o", help="Save each item's result, as .jsonl, .json or .csv.")]
