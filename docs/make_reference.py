"""Write docs/reference.md from the commands' own help: ./run python docs/make_reference.py"""

import inspect
from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from typer.main import get_command

from biasfix.cli.commands import app

REFERENCE = Path(__file__).with_name("reference.md")


def commands(group: Any, name: str = "biasfix") -> Iterator[tuple[str, Any]]:
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def choices_of(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if isinstance(annotation, EnumType):
        return list(annotation)
    return [choice for inner in get_args(annotation) for choice in choices_of(inner)]


def option_row(option: Any, annotation: Any) -> str:
    is_argument = option.param_type_name == "argument"
    names = [option.metavar or option.name.upper()] if is_argument else option.opts + option.secondary_opts
    text = option.help or ""
    if choices := choices_of(annotation):
        text += f" One of: {', '.join(f'`{choice}`' for choice in choices)}."
    default = "required" if option.required else ""
    if option.default not in (None, "") and option.default is not False:
        default = f"`{option.default}`"
    cells = [", ".join(f"`{name}`" for name in names), " ".join(text.split()), default]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def paragraph(text: str) -> str:
    if text.startswith("Example: "):
        return f"```sh\n{text.removeprefix('Example: ')}\n```"
    return text


def reference() -> str:
    all_commands = list(commands(get_command(app)))
    blocks = [
        "# Command reference",
        "This page is made from each command's `--help` by `./run python docs/make_reference.py`.",
        ", ".join(f"[{name.removeprefix('biasfix ')}](#{name.replace(' ', '-')})" for name, _ in all_commands),
    ]
    for name, command in all_commands:
        parameters = inspect.signature(command.callback).parameters
        rows = [
            option_row(option, parameters[option.name].annotation) for option in command.params if not option.hidden
        ]
        blocks += [f"## {name}", *map(paragraph, inspect.cleandoc(command.help).split("\n\n"))]
        blocks.append("\n".join(["| Option | Meaning | Default |", "|---|---|---|", *rows]))
        if command.epilog:
            blocks.append("```text\n" + command.epilog.replace("\b\n", "") + "\n```")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
