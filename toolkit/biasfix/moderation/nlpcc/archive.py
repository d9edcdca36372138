"""Reading the shared task's input files, and writing the zip that it takes."""

import io
import json
import zipfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import regex

from biasfix.core.errors import InputError, OutputError, UsageError
from biasfix.core.files import atomic
from biasfix.formats.read.fields import MissingFieldError
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.text.surrogates import replace_surrogates

_Bit = Annotated[int, msgspec.Meta(ge=0, le=1)]
# For each task: the text's field, the answer's field, and the answer's type.
_TASKS: list[tuple[str, str, Any]] = [
    ("text", "is_biased", bool),
    ("ori_sentence", "bias_labels", tuple[_Bit, _Bit, _Bit]),
    ("ori_sentence", "edit_sentence", Annotated[str, msgspec.Meta(min_length=1)]),
]


def check_team(team: str) -> None:
    if not regex.fullmatch(r"\w[\w .-]{0,63}", team):
        raise UsageError(f"--team {team}: it goes into file names", "use up to 64 letters, digits, spaces, - _ and .")


def read_texts(path: Path, field: str, option: str, encoding: str | None) -> list[str]:
    hint = f"{option} takes a JSON array of rows with `{field}`"
    try:
        rows = list(read(path, Source(str(path), field_option=option), field=field, encoding=encoding))
    except MissingFieldError as error:
        raise InputError(error.message, hint) from error
    if not rows:
        raise InputError(f"{path}: no rows", hint)
    for row in rows:
        if row.problem and (row.text or row.lacks_field):  # otherwise it suggests --field, which submit lacks
            raise InputError(f"{row.place}: {row.problem}")
        if not row.text or not row.text.strip() or replace_surrogates(row.text) != row.text:
            raise InputError(f"{row.place}: no usable text in `{field}`", "fix the row")
    return [row.text or "" for row in rows]


def write_zip(path: Path, team: str, tasks: list[tuple[list[str], list[Any]]]) -> None:
    """`tasks` holds each task's texts and answers. Nothing is written unless every file reads back as valid."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, (texts, answers) in enumerate(tasks, 1):
            text_field, answer_field, answer_type = _TASKS[number - 1]
            rows = [{text_field: text, answer_field: answer} for text, answer in zip(texts, answers, strict=False)]
            member = zipfile.ZipInfo(f"{team}_task{number}.json")  # undated, so the same answers give the same bytes
            member.external_attr = 0o644 << 16
            archive.writestr(member, json.dumps(rows, ensure_ascii=False, indent=2), zipfile.ZIP_DEFLATED)
            schema = msgspec.defstruct("Row", [(text_field, str), (answer_field, answer_type)])
            hint = "no zip was written; please report this fault"
            try:
                decoded = msgspec.json.decode(archive.read(member), type=list[schema])  # type: ignore[valid-type]
            except msgspec.DecodeError as error:
                raise OutputError(f"{member.filename}: {error}", hint) from error
            if [getattr(row, text_field) for row in decoded] != texts:
                raise OutputError(f"{member.filename}: its rows are not the input's", hint)
    with atomic(path) as scratch:
        scratch.write_bytes(content.getvalue())
