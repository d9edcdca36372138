"""The functions behind the detect, classify and rewrite commands. docs/jobs.md describes them."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal, Unpack

from biasfix.core.arguments import public_function
from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress
from biasfix.formats.arguments import DocumentOptions, Files, open_inputs
from biasfix.models.self_debias import PLAIN_DECODING, SelfDebias
from biasfix.moderation.engines.chat.settings import chat_settings
from biasfix.moderation.jobs.counts import RowCounts
from biasfix.moderation.jobs.job import Job
from biasfix.moderation.jobs.task import Method, Task
from biasfix.moderation.policy import Policy


class JobOptions(DocumentOptions, total=False):
    """Each has the meaning and the default of the flag of the same name. `output_format` is --format."""

    text: str | Sequence[str] | None
    output_format: str | None
    prefix: str
    origin: bool
    only_flagged: bool
    threshold: float | None
    policy: StrPath | None
    resume: bool
    shard: str | None
    ray: str | None
    ray_workers: int | None
    pack: StrPath | None
    engine: Literal["local", "vllm", "chat"]
    url: str | None
    model: str | None
    second_opinion: bool
    prompts: StrPath | None
    precision: Literal["float32", "bfloat16", "int8"] | None
    batch_size: int
    seed: int
    pretty: bool  # with the output "-", show the rows for a person to read, as the command does on a terminal
    progress: Progress


@public_function
def detect_files(files: Files, output: StrPath, **options: Unpack[JobOptions]) -> RowCounts:
    """Judge every row of `files`, write the rows with their verdicts to `output`, and return the counts.

    `files` are files, folders or patterns. `output` is a file, a folder that ends in a slash, or "-" for standard
    output. A malformed row does not raise an error: it is written with the status "error", and is counted.
    """
    return _run("detect", files, output, {**options})


@public_function
def classify_files(files: Files, output: StrPath, **options: Unpack[JobOptions]) -> RowCounts:
    """Like `detect_files`, but every judged row gets the labels that fit it best, flagged or not."""
    return _run("classify", files, output, {**options})


@public_function
def rewrite_files(
    files: Files,
    output: StrPath,
    *,
    temperatures: Sequence[float] | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    candidates: bool = False,
    self_debias: bool | SelfDebias = False,
    **options: Unpack[JobOptions],
) -> RowCounts:
    """Like `detect_files`, but also rewrite the flagged sentences, as `Pipeline.rewrite` does."""
    if isinstance(self_debias, bool):
        self_debias = SelfDebias() if self_debias else PLAIN_DECODING
    rewriting = {"temperatures": temperatures, "candidates": candidates, "self_debias": self_debias}
    return _run("rewrite", files, output, {**options}, min_confidence=min_confidence, **rewriting)


def _run(method: Method, files: Files, output: StrPath, options: dict[str, Any], **rewriting: Any) -> RowCounts:
    if unknown := options.keys() - JobOptions.__optional_keys__:
        raise TypeError(f"{method}_files() got an unexpected keyword argument {min(unknown)!r}")
    if options.get("policy"):
        options["policy"] = Policy.open(options["policy"])
    chat = options.pop("model", None), options.pop("second_opinion", False), options.pop("prompts", None)
    options["chat"] = chat_settings(options.get("engine", "local"), *chat)
    inputs = open_inputs(files, several_fields=True, **_pop(options, ["text", *DocumentOptions.__optional_keys__]))
    task = Task(method, **_pop(options, [field.name for field in fields(Task)]), **rewriting)
    return Job(task, inputs, output, **options).run()


def _pop(options: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}
