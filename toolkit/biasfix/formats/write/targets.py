"""Choosing and checking the name and format of each output, before any work starts."""

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from biasfix.core.arguments import require_choice
from biasfix.core.errors import OutputError, UsageError
from biasfix.core.files import StrPath
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.paths import InputFile
from biasfix.formats.read.rows import COMPRESSIONS, SUFFIXES, Format, suffix_of
from biasfix.formats.write.destination import check_output, is_stream, protect_inputs

_BINARY = (Format.XLSX, Format.PARQUET)
_UNSUPPORTED = (".xls", ".xlsm", ".ods", ".docx", ".pdf", ".zip", ".bz2", ".xz")


@dataclass(frozen=True)
class Target:
    path: Path | None  # None is standard output
    format: Format | None  # None is the input's format


def file_target(
    output: StrPath | None, format_name: str | None, inputs: list[Path], *, allows_text: bool = False
) -> Target:
    """One output for all the inputs. None or "-" is standard output."""
    path = None if output is None or Path(output) == STDIN else Path(output)
    suffix = suffix_of(path) if path else ""
    if suffix in _UNSUPPORTED and not format_name:
        raise UsageError(f"-o {path}: that format is not written", "name it .jsonl, .json, .csv, .xlsx or .parquet")
    output_format = _parse_format(format_name or SUFFIXES.get(suffix), allows_text)
    if output_format in _BINARY and (path.suffix.lower() in COMPRESSIONS if path else sys.stdout.isatty()):
        message = f"{output_format} needs a file of its own, with no further compression"
        raise UsageError(message, f"pass -o NAME.{output_format}")
    if path and not is_stream(path):
        check_output(path, inputs)
    return Target(path, output_format)


def folder_targets(folder: Path, format_name: str | None, inputs: list[InputFile], allows_text: bool) -> list[Target]:
    """One output for each input, under the input's name. A change of format adds a suffix."""
    input_paths = [item.path for item in inputs]
    if not inputs or STDIN in input_paths:
        raise UsageError(f"-o {folder}: a folder takes one output for each input file", "pass the name of a file")
    output_format = _parse_format(format_name, allows_text)
    targets = []
    for item in inputs:
        path = folder / item.relative
        old_format = SUFFIXES.get(suffix_of(path))
        new_format = output_format or (Format.JSONL if old_format in (None, Format.TEXT) and not allows_text else None)
        if new_format not in (None, old_format):
            path = path.with_name(f"{path.name}.{'txt' if new_format is Format.TEXT else new_format}")
        targets.append(Target(path, new_format))
    paths = [target.path for target in targets if target.path]
    path, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise OutputError(f"-o {folder}: {count} inputs would be written to {path}", "pass the folder that holds them")
    protect_inputs([*paths, *(Path(f"{path}.partial") for path in paths)], input_paths)
    for path in filter(Path.exists, paths):
        check_output(path, [])
    return targets


def _parse_format(name: str | None, allows_text: bool) -> Format | None:
    require_choice("--format", name, Format, optional=True)
    if name == Format.TEXT and not allows_text:
        hint = "use --format jsonl, json or csv, and `biasfix report` for a page"
        raise UsageError("plain text has no place for verdicts, candidates or origins", hint)
    return Format(name) if name else None
