"""The arguments with which a public function names its input."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from biasfix.core.arguments import as_list, only_one
from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.formats.read.inputs import Inputs

Files = StrPath | Sequence[StrPath] | None  # files, folders or patterns; None is standard input


class InputOptions(TypedDict, total=False):
    field: str | Sequence[str] | None  # detect, classify, rewrite and swap take several
    encoding: str | None
    input_format: str | None
    sheet: str | None
    separator: str | None


class DocumentOptions(InputOptions, total=False):
    """The options of a function that judges or rewrites the text."""

    paragraphs: bool | None


def open_inputs(
    files: Files,
    text: str | Sequence[str] | None = None,
    *,
    several_fields: bool = False,
    **options: Unpack[DocumentOptions],
) -> Inputs:
    paths, texts = as_list(files), as_list(text)
    if not (paths or texts or (files is None and text is None)):  # an empty list must not wait on standard input
        raise UsageError("no input: the list is empty", "pass at least one file or text")
    if not several_fields:
        only_one("--field", as_list(options.get("field")))
    return Inputs(paths, texts, **options)
