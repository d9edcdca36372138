"""What a run asks of the models, as a value that can be compared, or sent to another machine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import msgspec

from biasfix.core.device import default_precision
from biasfix.core.records import Record
from biasfix.core.seeds import digest
from biasfix.formats.read.rows import Row
from biasfix.models.self_debias import SelfDebias
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import Pipeline, open_engine
from biasfix.moderation.policy import Policy
from biasfix.text.edits import apply_edits
from biasfix.text.markup import Passage

Method = Literal["detect", "classify", "rewrite"]
Text = str | Passage | None
Done = Iterator[tuple[list[Row], list[Record]]]


@dataclass(frozen=True)
class Worker:
    pack: Pack
    window: int  # rows at a time
    step: Callable[[Any], Iterator[Record]]

    def __call__(self, windows: Iterator[list[Row]]) -> Done:
        for rows in windows:
            yield rows, list(self.step(texts_of(rows)))


@dataclass(frozen=True)
class Task:
    method: Method
    pack: str | None
    engine: str
    url: str | None
    precision: str | None
    batch_size: int
    threshold: float | None
    policy: Policy | None
    temperatures: list[float] | None
    seed: int
    candidates: bool
    self_debias: SelfDebias

    def settled(self) -> "Task":
        """With this machine's choice of precision, so that another makes the same."""
        if self.engine != "local" or self.precision:
            return self
        return replace(self, precision=default_precision())

    def start(self) -> Worker:
        pack, engine = open_engine(self.pack, self.engine, self.url, self.precision, self.batch_size)
        pipeline = Pipeline(pack, CachingEngine(engine), self.threshold, self.policy)
        if self.method != "rewrite":
            return Worker(pack, engine.window, getattr(pipeline, self.method))
        step = partial(
            pipeline.rewrite,
            temperatures=self.temperatures,
            seed=self.seed,
            candidates=self.candidates,
            self_debias=self.self_debias,
        )
        step([])  # refuses bad temperatures, or a pack with no rewriter, before any input is read
        return Worker(pack, self.batch_size, step)  # few rows at a time, since rewriting is slow

    def settings(self, pack: Pack) -> dict[str, Any]:
        """All that a record depends on, by the name of its option."""
        return {
            "the command": self.method,
            "--pack": digest(pack.manifest),
            "--engine": self.engine,
            "--precision": self.precision,
            "--threshold": self.threshold,
            "--policy": self.policy and digest(self.policy.threshold, self.policy.allowed, self.policy.keep),
            "--temperatures": self.temperatures,
            "--seed": self.seed,
            "--candidates": self.candidates,
            "--self-debias": digest(self.self_debias),
        }


def texts_of(rows: list[Row]) -> list[Text]:
    return [
        None if row.problem else Passage(row.text, row.open_block) if row.text and row.open_block else row.text
        for row in rows
    ]


def packed(record: Record) -> dict[str, Any]:
    """A record less its texts, which the row and the edits give back."""
    fields = record.to_dict()
    for part in (fields, fields.get("rewrite", {})):
        part.pop("text", None)
    return fields


def unpacked(fields: dict[str, Any], row: Row) -> Record:
    rewrite = {"rewrite": fields["rewrite"] | {"text": None}} if "rewrite" in fields else {}
    record, text = msgspec.convert(fields | rewrite | {"text": None}, Record), None if row.problem else row.text
    fixed = record.rewrite and replace(record.rewrite, text=text and apply_edits(text, record.rewrite.edits))
    return replace(record, text=text, rewrite=fixed)
