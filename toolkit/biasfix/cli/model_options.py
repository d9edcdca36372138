"""Options that the commands on language models share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from biasfix.lm.model.settings import Profile

Model = Annotated[str, Option(help="A hub name, a model's folder, or a folder made by debias.")]
Base = Annotated[str | None, Option(help="The base model of a debiased folder, if it has moved.", metavar="MODEL")]
Bias = Annotated[str, Option(help="gender, race, religion, or another kind of bias that the data has.")]
Data = Annotated[
    Path | None, Option(help="The benchmark's file, folder or parent folder. Default: where data fetch puts it.")
]
Profiles = Annotated[Profile, Option(help="paper reproduces Meade et al. (2022), quirks included; sound fixes them.")]
Limit = Annotated[int | None, Option(min=0, help="Use a seeded sample of this many items; 0 uses all.")]
BatchSize = Annotated[int | None, Option(min=1, help="The most inputs that the model takes at once.")]
Window = Annotated[int | None, Option(min=4, help="Perplexity's context, in tokens. The default fits the model.")]
Items = Annotated[Path | None, Option("--output", "-o", help="Save each item's result, as .jsonl, .json or .csv.")]
