"""Declaring a command. Its options are a function's parameters, and shared groups of them."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar

from biasfix.cli.messages import step_progress
from biasfix.cli.options import SINGLE
from biasfix.core.arguments import only_one

Arguments = dict[str, Any]
Function = Callable[..., None]
T = TypeVar("T")


def command(*groups: Function, without: Collection[str] = ()) -> Callable[[Function], Function]:
    """Add the parameters of each function in `groups` to a command's options, except those named in `without`.

    The command's first parameter receives the values of all options but --json, to pass on to a public function.
    """

    def decorate(function: Function) -> Function:
        _, *declared = inspect.signature(function).parameters.values()

        @wraps(function)
        def run(**values: Any) -> None:
            values |= {name: only_one(f"--{name}", values[name]) for name in single}
            arguments = {name: value for name, value in values.items() if name != "as_json"}
            function(arguments, **{option.name: values[option.name] for option in declared})

        shared = [option for group in groups for option in inspect.signature(group).parameters.values()]
        by_name = {option.name: option for option in [*declared, *shared, *declared] if option.name not in without}
        single = [name for name, option in by_name.items() if option.annotation in SINGLE]
        required_first = sorted(by_name.values(), key=lambda option: option.default is not option.empty)
        run.__signature__ = inspect.Signature(required_first)  # type: ignore[attr-defined]  # typer reads this
        return run

    return decorate


def with_progress(function: Callable[..., T], arguments: Arguments, *, brief: bool = True, hidden: bool = False) -> T:
    with step_progress(brief, hidden=hidden) as progress:
        return function(**arguments, progress=progress)
