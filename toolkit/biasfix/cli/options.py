"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from biasfix.core.defaults import BATCH_SIZE, URL
from biasfix.core.errors import UsageError
from biasfix.formats.read.rows import Format
from biasfix.models.self_debias import PLAIN_DECODING, SelfDebias

_PANELS = ("Input", "Output", "Moderation", "Decoding", "Long jobs", "Models")
INPUT, OUTPUT, MODERATION, REWRITING, JOBS, MODELS = (dict[str, Any](rich_help_panel=name) for name in _PANELS)

Files = Annotated[
    list[Path] | None, Argument(help="Files, folders or patterns; - or none is standard input.", metavar="[FILE]...")
]
Texts = Annotated[list[str] | None, Option("--text", help="A text to judge, in place of files. Repeatable.", **INPUT)]
_FIELD_HELP = "The column or field with the text, or a path such as post.body. Default: text."
Fields = Annotated[list[str] | None, Option(help=f"{_FIELD_HELP} Repeatable.", **INPUT)]
Field = Annotated[list[str] | None, Option(help=_FIELD_HELP, **INPUT)]
Sheet = Annotated[list[str] | None, Option(help="A workbook's sheet. Default: the one that has the field.", **INPUT)]
SINGLE = (Field, Sheet)  # lists only so that a second value is refused; typer would drop the first
Encoding = Annotated[str | None, Option(help="The input's encoding. Default: detected.", **INPUT)]
InputFormat = Annotated[
    Format | None, Option(help="The input's format. Default: from the file's name, or else its first line.", **INPUT)
]
OutputFormat = Annotated[
    Format | None, Option("--format", help="The output's format. Default: from the name after -o.", **OUTPUT)
]
Output = Annotated[Path | None, Option("--output", "-o", help="Write here instead of to standard output.", **OUTPUT)]
Prefix = Annotated[str, Option(help="Put this before the names of the added fields.", show_default=False, **OUTPUT)]
Engine = Annotated[Literal["local", "vllm"], Option(help="Where the models run.", **MODELS)]
Url = Annotated[
    str | None, Option(help=f"The vLLM server; its key is read from VLLM_API_KEY. Default: {URL}", **MODELS)
]
Threshold = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        help="The score from which the experts flag a sentence. Default: the policy's, or the pack's.",
        **MODERATION,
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


def input_options(
    field: Field = None,
    encoding: Encoding = None,
    input_format: InputFormat = None,
    sheet: Sheet = None,
    separator: Annotated[
        str | None, Option(help="A table's separator. Default: detected from its header.", **INPUT)
    ] = None,
) -> None: ...


def document_options(
    field: Fields = None,
    paragraphs: Annotated[
        bool | None,
        Option(
            "--paragraphs/--no-paragraphs",
            help="Whether a row of text is a wrapped paragraph, or a line. Default: a paragraph in Markdown and HTML.",
            show_default=False,
            **INPUT,
        ),
    ] = None,
) -> None: ...


def engine_options(
    pack: Annotated[
        str | None, Option(help="default, instruct (the default on vLLM), or a folder made by train.", **MODELS)
    ] = None,
    engine: Engine = "local",
    url: Url = None,
    precision: Annotated[
        Literal["float32", "bfloat16", "int8"] | None,
        Option(help="Default: int8, unless BIASFIX_DEVICE names a GPU. Others need torch.", **MODELS),
    ] = None,
    batch_size: Annotated[
        int, Option(min=1, max=1024, help="Sentences in a batch; on a server, requests in flight.", **MODELS)
    ] = BATCH_SIZE,
) -> None: ...


def chat_options(
    engine: Annotated[
        Literal["local", "vllm", "chat"],
        Option(help="Where the models run. With chat, your own model on a server drafts the rewrites.", **MODELS),
    ] = "local",
    url: Annotated[
        str | None,
        Option(
            help=f"The server. vLLM's is {URL} by default. Keys: VLLM_API_KEY; for chat, BIASFIX_API_KEY.", **MODELS
        ),
    ] = None,
    model: Annotated[str | None, Option(help="The chat server's model.", metavar="NAME", **MODELS)] = None,
    second_opinion: Annotated[
        bool, Option("--second-opinion", help="Let that model decide where the experts are unsure.", **MODELS)
    ] = False,
    prompts: Annotated[
        Path | None, Option(help="A folder with your own prompts for that model.", metavar="FOLDER", **MODELS)
    ] = None,
) -> None: ...


def self_debias_options(
    bias: Annotated[
        list[str] | None,
        Option(
            "--bias", help="Self-Debias's shipped prefix: gender (default), race or religion. Repeatable.", **REWRITING
        ),
    ] = None,
    bias_prefix: Annotated[
        list[str] | None,
        Option(
            "--bias-prefix",
            help="A Self-Debias prefix of your own; without --bias, the only one. Repeatable.",
            metavar="TEXT",
            **REWRITING,
        ),
    ] = None,
    strength: Annotated[
        float | None,
        Option(help="How strongly Self-Debias lowers biased tokens; 0 is plain decoding. Default: 50.", **REWRITING),
    ] = None,
    floor: Annotated[
        float | None, Option(help="The least share of its probability that a token keeps. Default: 0.01.", **REWRITING)
    ] = None,
) -> None: ...


def temperatures(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(value) for value in text.replace(",", " ").split()]
    except ValueError as error:
        raise UsageError(f"--temperatures {text}: not numbers", "write them as in 0,0.5,0.8") from error


def pop_self_debias(arguments: dict[str, Any]) -> SelfDebias:
    """Take --self-debias and its four settings out of `arguments`. In Python, they are one object."""
    fields = {"bias": "biases", "bias_prefix": "prefixes", "strength": "strength", "floor": "floor"}
    settings = {field: value for flag, field in fields.items() if (value := arguments.pop(flag)) is not None}
    if arguments.pop("self_debias"):
        return SelfDebias(**settings)
    if settings:
        raise UsageError("--bias, --bias-prefix, --strength and --floor are for Self-Debias", "add --self-debias")
    return PLAIN_DECODING
