"""The task's input files, and the zip that it takes."""

import io
import zipfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import regex
import simplejson

from biasfix.core.errors import BiasfixError
from biasfix.core.files import atomic
from biasfix.formats.read.fields import MissingFieldError
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source

_Bit = Annotated[int, msgspec.Meta(ge=0, le=1)]
_TASKS: list[tuple[str, str, Any]] = [
    ("text", "is_biased", bool),
    ("ori_sentence", "bias_labels", tuple[_Bit, _Bit, _Bit]),
    ("ori_sentence", "edit_sentence", Annotated[str, msgspec.Meta(min_length=1)]),
]


def check_team(team: str) -> None:
    if not regex.fullmatch(r"\w[\w .-]{0,63}", team):
        raise BiasfixError(f"--team {team}: it goes into file names; use up to 64 letters, digits, spaces, - _ and .")


def read_texts(path: Path, field: str, option: str, encoding: str | None) -> list[str]:
    texts = []
    try:
        for row in read(path, Source(str(path)), None, field, encoding):
            if row.problem or not row.text or not row.text.strip() or regex.search(r"\p{Cs}", row.text):
                raise BiasfixError(f"{row.place}: {row.problem or f'no usable text in `{field}`; mend the row'}")
            texts.append(row.text)
    except MissingFieldError as error:
        raise MissingFieldError(error.message, f"{option} takes a JSON array of rows with `{field}`") from error
    if not texts:
        raise BiasfixError(f"{path}: no rows; {option} takes a JSON array of rows with `{field}`")
    return texts


def write(path: Path, team: str, tasks: list[tuple[list[str], list[Any]]]) -> None:
    """`tasks` holds each task's texts and answers. Nothing is written unless the zip reads back as the task wants."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number, ((source, answer, _), (texts, answers)) in enumerate(zip(_TASKS, tasks, strict=True), 1):
            rows = [{source: text, answer: given} for text, given in zip(texts, answers, strict=False)]
            member = zipfile.ZipInfo(f"{team}_task{number}.json")  # undated, so the same answers give the same bytes
            member.external_attr = 0o644 << 16
            archive.writestr(member, simplejson.dumps(rows, ensure_ascii=False, indent=2), zipfile.ZIP_DEFLATED)
    _validate(packed, team, [texts for texts, _ in tasks])
    with atomic(path) as scratch:
        scratch.write_bytes(packed.getvalue())


def _validate(packed: io.BytesIO, team: str, inputs: list[list[str]]) -> None:
    with zipfile.ZipFile(packed) as archive:
        for number, ((source, answer, kind), texts) in enumerate(zip(_TASKS, inputs, strict=True), 1):
            name = f"{team}_task{number}.json"
            row = msgspec.defstruct("Row", [(source, str), (answer, kind)], forbid_unknown_fields=True)
            try:
                rows = msgspec.json.decode(archive.read(name), type=list[row])  # type: ignore[valid-type]
            except msgspec.DecodeError as error:
                raise BiasfixError(f"{name}: {error}; no zip was written; please report this fault") from error
            if [getattr(found, source) for found in rows] != texts:
                raise BiasfixError(
                    f"{name}: its rows are not the input's; no zip was written; please report this fault"
                )
