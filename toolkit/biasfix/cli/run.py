"""Driving rows from the input, through the models, to the output."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from biasfix.cli.messages import discard_output, say
from biasfix.cli.progress import row_progress
from biasfix.core.errors import BiasfixError, InputError
from biasfix.core.records import Bias, Record, Rewrite
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import Format, Row
from biasfix.formats.write.destination import is_stream, protect_inputs
from biasfix.formats.write.outputs import Outputs
from biasfix.formats.write.targets import file_target, folder_targets
from biasfix.moderation.columns import RecordFields
from biasfix.moderation.jobs.journal import Journal, content_of
from biasfix.moderation.jobs.shards import Shard
from biasfix.moderation.jobs.tally import Tally
from biasfix.moderation.jobs.task import Done, Task
from biasfix.moderation.jobs.terminal import Terminal
from biasfix.moderation.packs.pack import Pack

_ERRORS_SHOWN = 20
_LONG = 1000  # rows; a filter that takes fewer from a pipe ends in silence if it leaves nothing unfixed


@dataclass
class Run:
    given: Inputs
    task: Task
    prefix: str
    origin: bool
    output: str | None
    output_format: Format | None
    only_flagged: bool
    check: bool
    resume: bool
    shard: Shard | None
    ray: str | None
    ray_workers: int | None
    quiet: bool

    def __post_init__(self) -> None:
        self._path = None if self.output in (None, "-") else Path(self.output or "")
        self._tally, self._warned = Tally(self.task.method == "rewrite"), False
        allows_text = self._fields([]).allows_text
        self._terminal: Terminal | None = None
        if self._mirrors and self._path:
            self._targets = folder_targets(
                self._path, self.output_format, self.given.input_files, allows_text=allows_text
            )
            if self.shard:
                self._targets = list(self.shard.dealt(iter(self._targets)))
                self.given.select(list(self.shard.dealt(iter(self.given.input_files))))
        else:
            target = file_target(self._path, self.output_format, self.given.paths, allows_text=allows_text)
            self._targets = [
                target if target.format or self.task.method == "rewrite" else replace(target, format=Format.JSONL)
            ]
        if self._path and any(
            self._path.resolve().is_relative_to(Path(name).resolve()) for name in self.given.files or []
        ):
            if self._mirrors or self.shard:
                raise BiasfixError(f"-o {self._path}: it lies in the input, and would be read again; write elsewhere")
            say(f"-o {self._path}: it lies in the input's folder, so a later run over that folder would read it too")
        if self.resume and (self._path is None or is_stream(self._path)):
            raise BiasfixError("--resume: only output to a file or a folder can be resumed; add -o")
        if self.ray_workers and not self.ray:
            raise BiasfixError("--ray-workers: it needs a cluster; add --ray ADDRESS")

    def _fields(self, labels: list[str]) -> RecordFields:
        return RecordFields(
            labels,
            self.prefix,
            rewrite=self.task.method == "rewrite",
            candidates=self.task.candidates,
            origin=self.origin,
        )

    @property
    def _mirrors(self) -> bool:
        if self._path is None or self._path.is_dir() or (self.output or "").endswith(("/", os.sep)):
            return self._path is not None
        unnamed = not (self._path.suffix or self.output_format or self._path.exists())
        return unnamed and any(Path(name).is_dir() for name in self.given.files or [])

    def __call__(self) -> None:
        worker = self.task.start()
        if self.task.policy and self.task.threshold is None:
            self.task.policy.warn_if_pack_differs(worker.pack)
        compute: Callable[[Iterator[list[Row]]], Any] = worker
        if self.ray:
            from biasfix.moderation.jobs.cluster import Cluster, check_address

            check_address(self.ray)
            compute = Cluster(self.ray, self.task, worker.pack, self.ray_workers)
        self.given.validate_files()
        given, journal = self.given, self._journal(worker.pack)
        labels = {code: label.description for code, label in worker.pack.manifest.labels.items()}
        outputs = Outputs(self._targets, given.sources, self._fields(list(labels)), given.field_names, given.paths)
        if not (self._path or self.output_format) and sys.stdout.isatty():
            self._terminal = Terminal(sys.stdout, labels, len(given.sources) > 1)
        with self._ending(journal), ExitStack() as stack:
            if journal:
                stack.enter_context(journal.held())
            if not self._terminal:
                stack.enter_context(outputs)
            rows = self._rows()
            if journal and self.resume:
                self._write(journal.replay(rows), outputs, lambda rows, share: None)
                if self._tally.rows and not self.quiet:
                    say(f"resuming after {self._tally.rows} rows")
            elif journal and journal.path.exists():
                say(f"starting again, though --resume could go on from {journal.path}")
            # A bar would tear rows that go to the same terminal, and those show progress themselves.
            shown = not self.quiet and (self._path is not None or not sys.stdout.isatty())
            advance = stack.enter_context(row_progress(shown, self._tally.rows))
            done = stack.enter_context(closing(compute(given.batches(rows, worker.window))))
            self._write(journal.noting(done) if journal else done, outputs, advance)
        if self._tally.counts["error"] or (self.check and self._tally.unsettled):
            raise typer.Exit(3 if self._tally.counts["error"] else 1)

    def _rows(self) -> Iterator[Row]:
        if self.shard is None or self._targets[:1] == [] or self._targets[0].in_folder:
            return self.given.rows()
        if self.given.is_regular:
            return self.shard.stretch(self.given.rows(), self.given.count())
        return self.shard.dealt(self.given.rows())  # a pipe's length is not known

    def _journal(self, pack: Pack) -> Journal | None:
        if self._path is None or is_stream(self._path):
            return None
        given, path = self.given, Path(f"{self._path}.resume")
        if self._mirrors:
            self._path.mkdir(parents=True, exist_ok=True)
            path = self._path / f".biasfix{f'-{self.shard.number}-of-{self.shard.count}' if self.shard else ''}.resume"
        protect_inputs([path, path.with_suffix(".lock")], given.paths)
        settings: dict[str, Any] = {
            "the input": given.texts or list(map(content_of, given.paths)),
            "--field": given.field,
            "--encoding": given.encoding,
            "--input-format": given.input_format,
            "--sheet": given.sheet,
            "--separator": given.separator,
            "--format": self.output_format,
            "--prefix": self.prefix,
            "--origin": self.origin,
            "--only-flagged": self.only_flagged,
            "--shard": self.shard and [self.shard.number, self.shard.count],
        }
        return Journal(path, settings | self.task.settings(pack))

    def _write(self, done: Done, outputs: Outputs, advance: Callable[[int, float], None]) -> None:
        for rows, records in done:
            for row, record in zip(rows, records, strict=True):
                if row.problem:
                    rewrite = record.rewrite and replace(record.rewrite, text=row.text, reason=row.problem)
                    record = Record(text=row.text, bias=Bias(status="error", reason=row.problem), rewrite=rewrite)
                new_text = "".join(edit.new for edit in record.rewrite.edits) if record.rewrite else ""
                if not self._terminal and (reason := outputs.encoding_problem(row, new_text)):
                    record = replace(record, rewrite=Rewrite(status="failed", text=row.text, reason=reason))
                if record.bias.biased or not self.only_flagged:
                    if self._terminal:
                        self._terminal.write(row, record)
                    else:
                        assert isinstance(outputs.fields, RecordFields)
                        outputs.write(row, outputs.fields.values(row, record), record.rewrite and record.rewrite.text)
                self._tally.add(row, record)
                self._remark(row, record)
            if not self._terminal:
                outputs.flush()
            advance(len(rows), rows[-1].progress)

    def _remark(self, row: Row, record: Record) -> None:
        if "\n" in (row.text or "") and not self._warned and self._targets[0].format is Format.TEXT:
            self._warned = True
            say(f"{row.place}: it has a line break, so lines will not match rows; --format jsonl keeps them apart")
        if record.bias.status == "error" and self._tally.counts["error"] <= _ERRORS_SHOWN:
            say(f"{row.place}: {record.bias.reason}")

    @contextmanager
    def _ending(self, journal: Journal | None) -> Iterator[None]:
        """The last words, however the run ends."""
        tally, going_on = self._tally, "the same command with --resume goes on from there"
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a scheduler ends a job
        try:
            yield
        except BrokenPipeError:
            discard_output()
            raise typer.Exit(141 if self.check else 0) from None  # the reader has what it wants; the rest is unchecked
        except (KeyboardInterrupt, OSError, BiasfixError) as error:
            if tally.has_leftovers:
                say(str(tally))
            if not (journal and journal.holds_rows):
                raise
            if isinstance(error, KeyboardInterrupt):
                say(f"stopped after {tally.rows} rows; {going_on}")
            elif isinstance(error, OSError):
                raise BiasfixError(f"{self._path}: {error.strerror or error}; make room, and {going_on}") from error
            elif isinstance(error, InputError):
                journal.allow_mending()
                raise BiasfixError(f"{error}; once it is mended, {going_on}") from error
            elif (self.ray or self.task.engine != "local") and not str(error).startswith("--resume"):
                raise BiasfixError(f"{error}; {going_on}") from error
            raise
        long = self.given.files or self._path or tally.rows >= _LONG or tally.counts["error"] > _ERRORS_SHOWN
        hidden = self.check or self.only_flagged
        if tally.has_leftovers or (not self.quiet and (long or hidden)):
            say(str(tally))
