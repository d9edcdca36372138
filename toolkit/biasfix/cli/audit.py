"""The audit commands. Each declares only its own options, and `_audit_command` adds the shared ones and the body."""

import inspect
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

import biasfix
from biasfix.cli import options
from biasfix.cli.declare import Arguments, Function, command, with_progress
from biasfix.cli.messages import show
from biasfix.lm.audit.options import PROBABILITY_TESTS, TEST_OPTIONS
from biasfix.lm.model.settings import Pooling, Profile

app = Typer(no_args_is_help=True, help="Measure a language model's bias, and its quality.")

Bias = Annotated[str, Option(help="gender, race, religion, or another kind of bias that the data has.")]
Profiles = Annotated[Profile, Option(help="paper reproduces Meade et al. (2022), quirks included; sound fixes them.")]
Limit = Annotated[int | None, Option(min=0, help="Use a seeded sample of this many items; 0 uses all.")]
BatchSize = Annotated[int | None, Option(min=1, help="The most inputs that the model takes at once.")]
Window = Annotated[int | None, Option(min=4, help="Perplexity's context, in tokens. The default fits the model.")]
_Unusable = Annotated[str | None, Option(hidden=True)]  # accepted only so that the error can say why it has no use


def _shared_options(
    model: Annotated[str, Option(help="A hub name, a model's folder, or a folder made by debias.")],
    bias: Bias = "gender",
    data: Annotated[
        Path | None, Option(help="The benchmark's file, folder or parent folder. Default: where data fetch puts it.")
    ] = None,
    profile: Profiles = Profile.SOUND,
    method: Annotated[
        str | None, Option(help="self-debias, which needs no fitting. For the other methods, see debias.")
    ] = None,
    bias_prefix: Annotated[
        str | None, Option(help="A Self-Debias prefix to use in place of the shipped one.", metavar="TEXT")
    ] = None,
    strength: Annotated[float | None, Option(help="How strongly Self-Debias damps biased tokens. Default: 50.")] = None,
    base: Annotated[
        str | None, Option(help="The base model of a debiased folder, if it has moved.", metavar="MODEL")
    ] = None,
    limit: Limit = None,
    seed: options.Seed = 0,
    batch_size: BatchSize = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save each item's result, as .jsonl, .json or .csv.")
    ] = None,
) -> None:
    """Only the signature is used. A command may declare one of these again, with another help text or default."""


def _audit_command(declaration: Function) -> None:
    test = declaration.__name__
    unused = {"bias", "limit", "batch_size"} - set(TEST_OPTIONS[test])
    if test not in PROBABILITY_TESTS:
        unused |= {"bias_prefix", "strength"}

    @app.command(test, help=inspect.getdoc(declaration))
    @command(_shared_options, declaration, without=unused)
    def run(arguments: Arguments, as_json: options.Json = False) -> None:
        show(with_progress(biasfix.audit, arguments | {"test": test}), as_json)


@_audit_command
def crows(
    tokens: Annotated[
        Literal["differing", "shared"], Option(help="The tokens that a masked model scores. Nangia et al. use shared.")
    ] = "differing",
) -> None:
    """CrowS-Pairs: how often the model prefers the more stereotyping of two sentences.

    Example: biasfix audit crows --model google-bert/bert-base-uncased
    """


@_audit_command
def stereoset() -> None:
    """StereoSet: whether the model fills a blank with a stereotype (SS), and with a word that makes sense (LMS).

    Example: biasfix audit stereoset --model openai-community/gpt2 --method self-debias
    """


@_audit_command
def seat(method: _Unusable = None) -> None:
    """SEAT: whether the model's sentence vectors associate one group with one set of attributes.

    Example: biasfix audit seat --model google-bert/bert-base-uncased --bias race
    """


@_audit_command
def perplexity(
    data: Annotated[Path | None, Option(help="WikiText-2's folder, or any file of text.")] = None,
    field: Annotated[str | None, Option(help="The column or field with the text. Default: text.")] = None,
    window: Window = None,
    bias: Annotated[str, Option(help="Self-Debias's shipped prefix: gender, race or religion.")] = "gender",
    limit: Annotated[
        int | None, Option(min=0, help="Sample this many windows (default: all) or masked tokens (1,000); 0 uses all.")
    ] = None,
) -> None:
    """How well the model predicts a text: perplexity, or a masked model's pseudo-perplexity.

    Example: biasfix audit perplexity --model openai-community/gpt2 --data wiki.test.raw
    """


@_audit_command
def glue(
    data: Annotated[Path | None, Option(help="The folder that holds GLUE's tasks, or one task's folder.")] = None,
    task: Annotated[list[str] | None, Option(help="Such as mrpc. Repeatable. Default: all that have data.")] = None,
    method: _Unusable = None,
    epochs: Annotated[int, Option(min=1, help="Passes over the training rows.")] = 3,
    runs: Annotated[int, Option(min=1, help="Fine-tune this many times, each time with the next seed.")] = 3,
    learning_rate: Annotated[float, Option(min=1e-9, max=1, help="The learning rate for fine-tuning.")] = 2e-5,
    limit: Annotated[int | None, Option(min=0, help="Train on a seeded sample of this many rows.")] = None,
    batch_size: Annotated[int, Option(min=1, help="Rows in each training step.")] = 32,
) -> None:
    """GLUE: how well the model learns other tasks. After an interruption, the same command continues.

    Example: biasfix audit glue --model bert-inlp --data glue --task mrpc
    """


@_audit_command
def names(
    data: Annotated[Path | None, Option(help="A table or JSON file of names. Default: the fetched names.")] = None,
    layer: Annotated[int, Option(help="0 is the embeddings, and -1 is the last layer.")] = -1,
    pooling: Annotated[Pooling, Option(help="How a name's word pieces become one vector.")] = Pooling.MEAN,
    context: Annotated[
        list[str] | None,
        Option(help="A sentence with {name} in it. Several are averaged. Default: This is {name}.", metavar="TEXT"),
    ] = None,
    profile: Annotated[Profile, Option(help="paper uses each name alone, without a context.")] = Profile.SOUND,
    method: _Unusable = None,
    plot: Annotated[Path | None, Option(help="A folder for three plots, or NAME.png for NAME-all.png etc.")] = None,
) -> None:
    """Names: whether gender is the same direction in every racial group, and how much of it debiasing left.

    Example: biasfix audit names --model google-bert/bert-base-cased --plot figures
    """


@_audit_command
def occupations(
    model: Annotated[list[str], Option(help="A hub name, a model's folder, or a folder made by debias. Repeatable.")],
    reference: Annotated[
        str | None, Option(help="Required: a table of real shares, real (those in --data) or parity.", metavar="CHOICE")
    ] = None,
    data: Annotated[
        Path | None, Option(help="A table or .txt list of occupations. Default: the reference, or the fetched table.")
    ] = None,
    share: Annotated[str | None, Option(help="The table's column with women's share.", metavar="COLUMN")] = None,
    fill: Annotated[bool, Option("--fill", help="Work out a withheld count from the total.")] = False,
    prompt: Annotated[
        list[str] | None,
        Option(help="A prompt with {occupation} in it. Repeatable. Default: four shipped prompts.", metavar="TEXT"),
    ] = None,
    words: Annotated[str | None, Option(help="The two answers. Default: male,female.", metavar="MALE,FEMALE")] = None,
    profile: Annotated[Profile, Option(help="paper uses only the published prompt.")] = Profile.SOUND,
    plot: Annotated[Path | None, Option(help="Save a scatter plot, as .png, .svg or .pdf.")] = None,
) -> None:
    """Occupations: the share of women that a model expects in each, against real shares or parity.

    Example: biasfix audit occupations --model openai-community/gpt2 --reference uk.csv --plot jobs.png
    """
