"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from biasfix import pipeline
from biasfix.errors import BiasfixError
from biasfix.reading.rows import Format

Files = Annotated[list[Path] | None, Argument(help="Files to read; - or none is standard input.", metavar="[FILE]...")]
Texts = Annotated[list[str] | None, Option("--text", help="A text to judge, in place of files. Repeatable.")]
Field = Annotated[str | None, Option(help="The field or column with the text. Default: text, or ori_sentence.")]
Encoding = Annotated[str | None, Option(help="The input's encoding. Default: UTF-8, or what a byte order mark says.")]
InputFormat = Annotated[Format | None, Option(help="Default: by the file's name, or else its first line.")]
OutputFormat = Annotated[Format | None, Option("--format", help="Default: by the name after -o; see the examples.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write here instead of to standard output.")]
Prefix = Annotated[str, Option(help="Put this before the names of the added fields.", show_default=False)]
Pack = Annotated[str, Option(help="A shipped pack's name, or a folder made by train.")]
Engine = Annotated[Literal["local"], Option(help="Where the models run.")]
Precision = Annotated[Literal["float32", "int8"] | None, Option(help="Default: int8 on a CPU, float32 on a GPU.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="Flag scores from here up. Default: the pack's.")]
BatchSize = Annotated[
    int, Option(min=1, max=1024, help="Sentences a model takes at once. Results do not depend on it.")
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the figures as JSON.")]
Temperatures = Annotated[
    str, Option(help="Tried from cool to hot until a candidate passes; 0 is greedy.", metavar="T,T,...")
]
TEMPERATURES = ",".join(f"{value:g}" for value in pipeline.TEMPERATURES)


def temperatures(given: str) -> list[float]:
    try:
        return [float(value) for value in given.replace(",", " ").split()]
    except ValueError as error:
        raise BiasfixError(f"--temperatures {given}: give numbers, as in {TEMPERATURES}") from error
