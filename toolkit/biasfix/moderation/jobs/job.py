"""A job takes rows from the input, through the models, to the output."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasfix.core.errors import BiasfixError, InputError, OutputError, ServerError, UsageError
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, log, no_progress
from biasfix.core.records import Bias, Record, Rewrite
from biasfix.formats.arguments import DocumentOptions
from biasfix.formats.progress import RowCounter
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.rows import Format, Row
from biasfix.formats.write.destination import is_stream, protect_inputs
from biasfix.formats.write.outputs import Outputs
from biasfix.formats.write.stream import ClosedOutputError
from biasfix.formats.write.targets import Target, file_target, folder_targets
from biasfix.moderation.columns import RecordFields, SeveralRecordFields
from biasfix.moderation.jobs.cluster import Cluster
from biasfix.moderation.jobs.counts import MAX_ERRORS_SHOWN, RowCounts, may_be_hidden, status_of, worst
from biasfix.moderation.jobs.journal import Journal, file_hash
from biasfix.moderation.jobs.shards import Shard
from biasfix.moderation.jobs.task import Task, Worker
from biasfix.moderation.jobs.terminal import Terminal
from biasfix.moderation.packs.pack import Pack

_RESUME_HINT = "run the same command with --resume to continue"


@dataclass
class Job:
    task: Task
    inputs: Inputs
    output: StrPath
    output_format: str | None = None
    pretty: bool = False
    prefix: str = ""
    origin: bool = False
    only_flagged: bool = False
    resume: bool = False
    shard: str | None = None
    ray: str | None = None
    ray_workers: int | None = None
    progress: Progress = no_progress
    _warned_of_line_break = False

    def __post_init__(self) -> None:
        self._path = None if os.fspath(self.output) == "-" else Path(self.output)
        self._folder = self._path if self._is_folder() else None
        self._shard = None if self.shard is None else Shard(self.shard)
        self._counts = RowCounts(rewriting=self.task.method == "rewrite")
        self._results: list[tuple[Row, Record]] = []  # of the row that is being finished; a batch may end inside it
        if self.resume and (self._path is None or is_stream(self._path)):
            raise UsageError("--resume: only output to a file or a folder can be resumed", "add -o")
        if self.ray_workers is not None and (not self.ray or self.ray_workers < 1):
            raise UsageError("--ray-workers: it needs a cluster, and a number from 1 up", "add --ray ADDRESS")

    def run(self) -> RowCounts:
        worker = Worker(self.task)
        if self.task.policy and self.task.threshold is None:
            self.task.policy.warn_if_pack_differs(worker.pack)
        self._prepare_output(worker.pack)
        compute = Cluster(self.ray, self.task, worker.pack, self.ray_workers) if self.ray else worker
        self.inputs.validate_files()
        journal = self._journal(worker.pack)
        if journal and self.resume and journal.is_from_first_release:  # its rows, and so its shards, must stay the same
            self.inputs.keeps_empty_records = False
            if self.inputs.paragraphs is None:
                self.inputs.read_by_line()
        self.inputs.check_wrapping(refuse=self._counts.rewriting)
        with self._explaining_stops(journal), self._locked(journal), self._outputs:
            rows = self._shard.rows(self.inputs) if self._shard and not self._folder else self.inputs.rows()
            rows = (part for row in rows for part in row.parts)
            if journal and self.resume:
                for batch, records in journal.replay(rows, worker):
                    self._write(batch, records)
                if self._counts.rows:
                    log.info("resuming after %d rows", self._counts.rows)
            elif journal and journal.path.exists():
                log.warning("starting again, though --resume could continue from %s", journal.path)
            advance = RowCounter(self.progress, self._counts.rows)
            with closing(compute(self.inputs.batches(rows, worker.batch_rows))) as results:
                for batch, records in results:
                    if journal:
                        journal.append(batch, records)
                    if finished := self._write(batch, records):
                        advance(finished)
        self._counts.unread = self.inputs.unread
        return self._counts

    def _is_folder(self) -> bool:
        """A new name with no suffix also counts as a folder, if the input is one."""
        if self._path is None:
            return False
        if self._path.is_dir() or os.fspath(self.output).endswith(("/", os.sep)):
            return True
        looks_like_file = self._path.suffix or self.output_format or self._path.exists()
        return not looks_like_file and any(Path(name).is_dir() for name in self.inputs.files or [])

    def _prepare_output(self, pack: Pack) -> None:
        labels = pack.manifest.labels
        names = self.inputs.text_fields
        shown = {"rewrite": self._counts.rewriting, "candidates": self.task.candidates, "origin": self.origin}
        self._fields: RecordFields | SeveralRecordFields = (
            SeveralRecordFields(names, labels, self.prefix, **shown)
            if len(names) > 1
            else RecordFields(labels, self.prefix, **shown)
        )
        is_pretty = self.pretty and self._path is None
        self._terminal = Terminal(labels, show_names=len(self.inputs.sources) > 1) if is_pretty else None
        targets = self._targets()
        protected = [] if self._folder else self.inputs.paths  # a folder's targets have all been checked, at once
        self._outputs = Outputs(targets, self.inputs.sources, self._fields, self.inputs.field_names, protected)
        self._outputs.is_reserved = not self._folder
        input_names = [Path(name).resolve() for name in self.inputs.files or []]
        if self._path and any(map(self._path.resolve().is_relative_to, input_names)):
            if self._folder or self._shard:
                raise OutputError(f"-o {self._path}: inside the input, and would be read again", "write elsewhere")
            log.warning("-o %s: it is in the input's folder, so a later run would read it too", self._path)

    def _targets(self) -> list[Target]:
        allows_text = self._fields.allows_text
        if self._folder is None:
            target = file_target(self._path, self.output_format, self.inputs.paths, allows_text=allows_text)
            keeps_input_format = self._counts.rewriting and not self._terminal
            return [target if target.format or keeps_input_format else replace(target, format=Format.JSONL)]
        targets = folder_targets(self._folder, self.output_format, self.inputs.input_files, allows_text)
        self.inputs.adds_partitions = False  # the output's folders have the same names
        if self._shard:
            self.inputs.select(self.inputs.input_files[self._shard.every_nth])
            return targets[self._shard.every_nth]
        return targets

    def _journal(self, pack: Pack) -> Journal | None:
        if self._path is None or is_stream(self._path):
            return None
        path = Path(f"{self._path}.resume")
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            part = f"-{self._shard.number}-of-{self._shard.count}" if self._shard else ""
            path = self._folder / f".biasfix{part}.resume"
        protect_inputs([path], self.inputs.paths)
        settings: dict[str, Any] = {
            "input": self.inputs.texts or list(map(file_hash, self.inputs.paths)),
            **{name: getattr(self.inputs, name) for name in DocumentOptions.__annotations__},
            "field": names if len(names := self.inputs.text_fields) > 1 else "".join(names) or None,
            "format": self.output_format,
            "prefix": self.prefix,
            "origin": self.origin,
            "only_flagged": self.only_flagged,
            "shard": self._shard and [self._shard.number, self._shard.count],
        }
        return Journal(path, settings | self.task.settings(pack))

    def _locked(self, journal: Journal | None) -> AbstractContextManager[None]:
        if journal is None:
            return nullcontext()
        shares_folder = self._folder and self._shard
        return journal.locked(journal.path if shares_folder else Path(self.output))

    def _write(self, parts: list[Row], records: list[Record]) -> list[Row]:
        """Write and count the rows that these texts complete, and return them."""
        finished = []
        for part, record in zip(parts, records, strict=True):
            self._results.append((part, self._with_problems(part, record)))
            if len(self._results) > len((row := self._results[0][0]).other_texts):
                deciding = worst(self._results)
                status = status_of(*deciding)
                if self.only_flagged and may_be_hidden(status):
                    self._counts.dropped += 1
                else:
                    self._write_row(row, deciding[1])
                self._counts.statuses[status] += 1
                self._log_problems(*deciding)
                self._results.clear()
                finished.append(row)
        self._outputs.flush()
        return finished

    def _write_row(self, row: Row, record: Record) -> None:
        if self._terminal:
            for result in self._results:
                self._terminal.write(*result)
        elif isinstance(self._fields, SeveralRecordFields):
            self._outputs.write(row, self._fields.values(row, [each for _, each in self._results], record))
        else:
            self._outputs.write(row, self._fields.values(row, record), record.rewrite.text if record.rewrite else None)

    def _with_problems(self, row: Row, record: Record) -> Record:
        """The record, changed if the row was malformed or if the output's encoding cannot hold the rewrite."""
        new_text = "".join(edit.new for edit in record.rewrite.edits) if record.rewrite else ""
        if not self._terminal and (reason := self._outputs.encoding_problem(row, new_text)):
            return replace(record, rewrite=Rewrite(status="failed", text=row.text, reason=reason))
        if row.problem:
            rewrite = record.rewrite and replace(record.rewrite, text=row.text, reason=row.problem)
            return Record(text=row.text, bias=Bias(status="error", reason=row.problem), rewrite=rewrite)
        if row.lacks_field:
            return replace(record, bias=replace(record.bias, reason="the row lacks the text's field"))
        return record

    def _log_problems(self, row: Row, record: Record) -> None:
        writes_lines = self._outputs.targets[0].format is Format.TEXT
        is_field = row.source.format is not Format.TEXT or bool(self.inputs.texts)
        if writes_lines and is_field and "\n" in (row.text or "") and not self._warned_of_line_break:
            self._warned_of_line_break = True
            note = "it has a line break, so lines will not match rows; --format jsonl keeps them apart"
            log.warning("%s: %s", row.place, note)
        if record.bias.status == "error" and self._counts.errors <= MAX_ERRORS_SHOWN:
            log.error("%s: %s", row.place, record.bias.reason)

    @contextmanager
    def _explaining_stops(self, journal: Journal | None) -> Iterator[None]:
        """If the job stops early, log the rows that it left unfixed, and say how to resume."""
        try:
            yield
        except ClosedOutputError:
            raise
        except (KeyboardInterrupt, OSError, BiasfixError) as error:
            if self._counts.has_unfixed_rows:
                log.error("%s", self._counts)
            if not (journal and journal.has_rows):
                raise
            if isinstance(error, KeyboardInterrupt | BrokenPipeError):
                log.error("stopped after %d rows; %s", self._counts.rows, _RESUME_HINT)
            elif isinstance(error, OSError):
                hint = f"make room, and {_RESUME_HINT}"
                raise OutputError(f"{self._path}: {error.strerror or error}", hint) from error
            elif isinstance(error, InputError):
                journal.allow_input_change()
                error.add_hint(f"once it is fixed, {_RESUME_HINT}")
            elif isinstance(error, ServerError):
                error.add_hint(_RESUME_HINT)
            raise
