"""Which file each row goes to, and in which format."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from biasfix.core.errors import BiasfixError
from biasfix.core.records import Record, Rewrite
from biasfix.formats.read.opening import STDIN
from biasfix.formats.read.paths import InputFile
from biasfix.formats.read.rows import COMPRESSIONS, SUFFIXES, TABLES, Format, Row, Source, suffix_of
from biasfix.formats.write.columns import Columns, NoColumns, OutputOptions, SwapColumns
from biasfix.formats.write.destination import check_output, destination, is_stream, spare_inputs
from biasfix.formats.write.tables import Csv, Tsv
from biasfix.formats.write.terminal import Terminal
from biasfix.formats.write.writers import JsonArray, JsonLines, Lines, Writer

_BINARY = (Format.XLSX, Format.PARQUET)
_UNWRITTEN = (".xls", ".xlsm", ".ods", ".docx", ".pdf", ".zip", ".bz2", ".xz")


@dataclass(frozen=True)
class Target:
    path: Path | None  # none is standard output
    form: Format | None  # none leaves it to the input's
    mirrors: bool = False  # it takes one input's rows, under that input's name


def target(path: Path | None, form: Format | None, wishes: OutputOptions, inputs: list[Path]) -> Target:
    if path and not form and suffix_of(path) in _UNWRITTEN:
        raise BiasfixError(f"-o {path}: that format is not written; name it .jsonl, .json, .csv, .xlsx or .parquet")
    form = form or (SUFFIXES.get(suffix_of(path)) if path else None)
    if form is Format.TEXT and (wishes.candidates or wishes.origin or not wishes.rewriting):
        raise BiasfixError(
            "plain text has no place for verdicts, candidates or origins; use --format jsonl, json or csv, "
            "and `biasfix report` for a page"
        )
    if form in _BINARY and (path.suffix.lower() in COMPRESSIONS if path else sys.stdout.isatty()):
        raise BiasfixError(f"{form} needs a file of its own, with no further compression; give -o NAME.{form}")
    if path and not is_stream(path):
        check_output(path, inputs)
    return Target(path, form)


def mirrored(folder: Path, inputs: list[InputFile], form: Format | None, wishes: OutputOptions) -> list[Target]:
    """One output for each input, under its own name; a change of format adds an ending."""
    if not inputs or any(each.path == STDIN for each in inputs):
        raise BiasfixError(f"-o {folder}: a folder takes one output for each input file; give the name of a file")
    form = target(None, form, wishes, []).form if form is Format.TEXT else form
    targets = []
    for each in inputs:
        named = SUFFIXES.get(suffix_of(each.relative))
        plain = named in (None, Format.TEXT) and (wishes.candidates or wishes.origin or not wishes.rewriting)
        own, path = form or (Format.JSONL if plain else None), folder / each.relative
        if own not in (None, named):
            path = path.with_name(f"{path.name}.{'txt' if own is Format.TEXT else own}")
        targets.append(Target(path, own, mirrors=True))
    paths = [each.path for each in targets if each.path]
    (name, times), *_ = Counter(paths).most_common(1)
    if times > 1:
        raise BiasfixError(f"-o {folder}: {times} inputs would be written to {name}; give the folder that holds them")
    spare_inputs([*paths, *(Path(f"{path}.partial") for path in paths)], [each.path for each in inputs])
    return targets


class Outputs:
    """`targets` has one for all the `sources`, or else one for each. A file is finished when its last row is in."""

    def __init__(
        self,
        targets: list[Target],
        sources: list[Source],
        wishes: OutputOptions,
        labels: dict[str, str],
        names: Callable[[list[Source]], list[str] | None],
        inputs: list[Path],
    ) -> None:
        self._targets, self._sources, self._wishes, self._labels = targets, sources, wishes, labels
        self._names, self._inputs = names, inputs
        self._merged = len(targets) < len(sources)
        self._index, self._stack, self._unlinked = -1, ExitStack(), False
        self._writer: Writer | Terminal | None = None
        self.for_people = targets == [Target(None, None)] and sys.stdout.isatty()

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._stack:
            yield
            while self._index + 1 < len(self._targets):  # inputs with no rows
                self._next(self._sources[self._index + 1])

    def write(self, row: Row, record: Record, shown: bool) -> Record:
        """Gives the record as it was written."""
        while self._writer is None or not (self._merged or self._sources[self._index] is row.source):
            self._next(row.source if self._merged else self._sources[self._index + 1])
        assert self._writer
        try:
            "".join(edit.new for edit in (record.rewrite.edits if record.rewrite else [])).encode(self._writer.encoding)
        except UnicodeEncodeError:
            reason = f"the rewrite cannot be written in {self._writer.encoding}; use --format jsonl"
            record = replace(record, rewrite=Rewrite(status="failed", text=row.text, reason=reason))
        if (
            isinstance(self._writer, Lines)
            and row.source.format is not Format.TEXT
            and not self._targets[self._index].form
        ):
            raise BiasfixError(f"{row.place}: its fields would be lost among plain lines; use --format jsonl")
        if row.links and not self._unlinked and getattr(self._writer, "format", None) not in (None, Format.XLSX):
            self._unlinked = True
            row.source.note("its cells' hyperlinks are kept in xlsx output only")
        if shown:
            self._writer.write(row, record)
        return record

    def flush(self) -> None:
        self._out.flush()

    def _next(self, source: Source) -> None:
        self._stack.close()
        self._index += 1
        chosen = self._targets[self._index]
        if chosen.path:
            chosen.path.parent.mkdir(parents=True, exist_ok=True)
        self._out = self._stack.enter_context(destination(chosen.path, [] if chosen.mirrors else self._inputs))
        self._writer = self._stack.enter_context(self._writing(self._make(self._out, source, chosen)))

    @contextmanager
    def _writing(self, writer: Writer | Terminal) -> Iterator[Writer | Terminal]:
        try:
            yield writer
        except BaseException:
            if isinstance(writer, Writer) and self._targets[self._index].path:  # in a pipe, a cut must show
                with suppress(OSError):
                    writer.abandon()
            raise
        writer.close()
        self._out.flush()

    def _make(self, out: BinaryIO, source: Source, chosen: Target) -> Writer | Terminal:
        if self.for_people:
            return Terminal(sys.stdout, self._labels, self._merged)
        wishes = self._wishes
        holds = source.format is not Format.TEXT or (wishes.rewriting and not (wishes.candidates or wishes.origin))
        form = chosen.form or (source.format if holds and (wishes.rewriting or chosen.mirrors) else Format.JSONL)
        if self._merged and not source.encoding.startswith("utf"):  # it might not hold the other files' text
            source = replace(source, encoding="utf-8", bom=source.format in TABLES)
        covered = self._sources if self._merged else [source]
        table = form in TABLES
        columns = SwapColumns(wishes, table) if wishes.swapping else Columns(wishes, list(self._labels), table)
        columns = NoColumns() if wishes.bare else columns
        if form is Format.PARQUET:
            from biasfix.formats.write.parquet import Parquet

            return Parquet(out, source, columns)
        if form is Format.XLSX:
            from biasfix.formats.write.xlsx import Xlsx

            return Xlsx(out, source, columns, self._names(covered))
        if form in TABLES:
            return (Tsv if form is Format.TSV else Csv)(out, source, columns, self._names(covered))
        return {Format.TEXT: Lines, Format.JSON: JsonArray, Format.JSONL: JsonLines}[form](out, source, columns)
