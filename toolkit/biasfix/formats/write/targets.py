"""Choosing and checking the name and format of each output, before any work starts."""

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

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
    in_folder: bool = False  # it takes the rows of one input, under that input's name


def file_target(
    output: StrPath | None, format_name: str | None, inputs: list[Path], *, allows_text: bool = False
) -> Target:
    """One output for all the inputs. None or "-" is standard output."""
    path = None if output is None or Path(output) == STDIN else Path(output)
    output_format = _parse_format(format_name)
    if path and not output_format:
        if suffix_of(path) in _UNSUPPORTED:
            raise UsageError(f"-o {path}: that format is not written", "name it .jsonl, .json, .csv, .xlsx or .parquet")
        output_format = SUFFIXES.get(suffix_of(path))
    _check_text(output_format, allows_text)
    if output_format in _BINARY and (path.suffix.lower() in COMPRESSIONS if path else sys.stdout.isatty()):
        message = f"{output_format} needs a file of its own, with no further compression"
        raise UsageError(message, f"pass -o NAME.{output_format}")
    if path and not is_stream(path):
        check_output(path, inputs)
    return Target(path, output_format)


def folder_targets(
    folder: Path, format_name: str | None, inputs: list[InputFile], *, allows_text: bool
) -> list[Target]:
    """One output for each input, under the input's name. A change of format adds a suffix."""
    output_format = _parse_format(format_name)
    input_paths = [item.path for item in inputs]
    if not inputs or STDIN in input_paths:
        raise UsageError(f"-o {folder}: a folder takes one output for each input file", "pass the name of a file")
    _check_text(output_format, allows_text)
    targets = []
    for item in inputs:
        path = folder / item.relative
        old_format = SUFFIXES.get(suffix_of(path))
        new_format = output_format or (Format.JSONL if old_format in (None, Format.TEXT) and not allows_text else None)
        if new_format not in (None, old_format):
            path = path.with_name(f"{path.name}.{'txt' if new_format is Format.TEXT else new_format}")
        targets.append(Target(path, new_format, in_folder=True))
    paths = [target.path for target in targets if target.path]
    path, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise OutputError(f"-o {folder}: {count} inputs would be written to {path}", "pass the folder that holds them")
    protect_inputs([*paths, *(Path(f"{path}.partial") for path in paths)], input_paths)
    return targets


def _parse_format(name: str | None) -> Format | None:
    if name not in (None, *Format):
        raise UsageError(f"--format {name}: unknown", f"choose from {', '.join(Format)}")
    return Format(name) if name else None


def _check_text(output_format: Format | None, allows_text: bool) -> None:
    if output_format is Format.TEXT and not allows_text:
        raise UsageError(
            "plain text has no place for verdicts, candidates or origins",
            "use --format jsonl, json or csv, and `biasfix report` for a page",
        )
