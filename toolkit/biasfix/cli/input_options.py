"""The five options that say how to read the input, declared once for every command that reads rows."""

import inspect
from collections.abc import Callable

from biasfix.cli import options

_OPTIONS = {
    "field": options.Field,
    "encoding": options.Encoding,
    "input_format": options.InputFormat,
    "sheet": options.Sheet,
    "separator": options.Separator,
}


def with_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command that ends in `**input_options`. Typer reads them from its signature."""
    *declared, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    command.__signature__ = inspect.Signature([*declared, *added])  # type: ignore[attr-defined]
    return command
