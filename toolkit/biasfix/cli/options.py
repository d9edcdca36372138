"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from biasfix.core.defaults import URL
from biasfix.core.errors import UsageError
from biasfix.formats.read.rows import Format
from biasfix.models.self_debias import SelfDebias

_PANELS = ("Input", "Output", "Moderation", "Decoding", "Long jobs", "Models")
INPUT, OUTPUT, MODERATION, REWRITING, JOBS, MODELS = (dict[str, Any](rich_help_panel=name) for name in _PANELS)

Files = Annotated[
    list[Path] | None, Argument(help="Files, folders or patterns; - or none is standard input.", metavar="[FILE]...")
]
Texts = Annotated[list[str] | None, Option("--text", help="A text to judge, in place of files. Repeatable.", **INPUT)]
Field = Annotated[
    str | None, Option(help="The column or field with the text, or a path such as post.body. Default: text.", **INPUT)
]
Encoding = Annotated[str | None, Option(help="The input's encoding. Default: detected.", **INPUT)]
Sheet = Annotated[str | None, Option(help="A workbook's sheet. Default: the one that has the field.", **INPUT)]
Separator = Annotated[str | None, Option(help="A table's separator. Default: detected from its header.", **INPUT)]
InputFormat = Annotated[
    Format | None, Option(help="The input's format. Default: from the file's name, or else its first line.", **INPUT)
]
OutputFormat = Annotated[
    Format | None, Option("--format", help="The output's format. Default: from the name after -o.", **OUTPUT)
]
Output = Annotated[Path | None, Option("--output", "-o", help="Write here instead of to standard output.", **OUTPUT)]
Prefix = Annotated[str, Option(help="Put this before the names of the added fields.", show_default=False, **OUTPUT)]
Pack = Annotated[
    str | None, Option(help="default, instruct (the default on vLLM), or a folder made by train.", **MODELS)
]
Engine = Annotated[Literal["local", "vllm"], Option(help="Where the models run.", **MODELS)]
Url = Annotated[
    str | None, Option(help=f"The vLLM server; its key is read from VLLM_API_KEY. Default: {URL}", **MODELS)
]
Precision = Annotated[
    Literal["float32", "bfloat16", "int8"] | None,
    Option(
        help="Default: int8, or float32 if BIASFIX_DEVICE names a GPU. All but int8 need the torch extra.", **MODELS
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        help="Flag a sentence whose score is at least this. Default: the policy's, or the pack's.",
        **MODERATION,
    ),
]
BatchSize = Annotated[
    int,
    Option(
        min=1, max=1024, help="Sentences that a model takes at once. On vLLM, the most requests in flight.", **MODELS
    ),
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Temperatures = Annotated[
    str | None,
    Option(
        help="Sampling temperatures, tried from the lowest until a candidate passes; 0 is greedy. Default: the pack's.",
        metavar="T,T,...",
        **REWRITING,
    ),
]
Biases = Annotated[
    list[str] | None,
    Option("--bias", help="Self-Debias's shipped prefix: gender (default), race or religion. Repeatable.", **REWRITING),
]
Prefixes = Annotated[
    list[str] | None,
    Option(
        "--bias-prefix",
        help="A Self-Debias prefix of your own; without --bias, the only one. Repeatable.",
        metavar="TEXT",
        **REWRITING,
    ),
]
Strength = Annotated[
    float | None,
    Option(help="How strongly Self-Debias lowers biased tokens; 0 is plain decoding. Default: 50.", **REWRITING),
]
Floor = Annotated[
    float | None, Option(help="The least share of its probability that a token keeps. Default: 0.01.", **REWRITING)
]


def temperatures(given: str | None) -> list[float] | None:
    try:
        return None if given is None else [float(value) for value in given.replace(",", " ").split()]
    except ValueError as error:
        raise UsageError(f"--temperatures {given}: not numbers", "write them as in 0,0.5,0.8") from error


def self_debias(
    wanted: bool, biases: list[str] | None, prefixes: list[str] | None, strength: float | None, floor: float | None
) -> SelfDebias:
    options: dict[str, Any] = {"biases": biases, "prefixes": prefixes, "strength": strength, "floor": floor}
    given = {name: value for name, value in options.items() if value is not None}
    if given and not wanted:
        raise UsageError("--bias, --bias-prefix, --strength and --floor are for Self-Debias", "add --self-debias")
    return SelfDebias(**given) if wanted else SelfDebias(strength=0)
